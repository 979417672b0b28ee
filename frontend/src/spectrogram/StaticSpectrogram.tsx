import { useLayoutEffect, useRef } from "preact/hooks";
import { useAsync } from "../state/hooks";
import { loadLevels, measureRange, paintLevels } from "./image";
import type { Viewport } from "./viewport";

const WIDTH = 360;
const HEIGHT = 160;

/** One small image of `view`, with its own automatic contrast. */
export function StaticSpectrogram({ recording, view }: { recording: string; view: Viewport }) {
  const canvasRef = useRef<HTMLCanvasElement>(null);
  const load = () => loadLevels(recording, view, WIDTH, HEIGHT);
  const { data: image, error } = useAsync(JSON.stringify([recording, view]), load);
  useLayoutEffect(() => {
    const range = image && measureRange(image);
    if (canvasRef.current && image && range) paintLevels(canvasRef.current, image, range);
  }, [image]);
  return (
    <>
      <canvas ref={canvasRef} aria-busy={!image && !error} />
      <p class="plot-loading">Loading…</p>
      {error && <p class="plot-message">{error}</p>}
    </>
  );
}
