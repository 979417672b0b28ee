import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import type { Recording } from "../api/types";
import { useSize } from "../state/hooks";
import { TileCache, type Tone } from "./tiles";
import type { Viewport } from "./viewport";

interface Props {
  recording: Recording;
  view: Viewport;
  tone: Tone;
}

export function TiledSpectrogram({ recording, view, tone }: Props) {
  const [canvasRef, { width, height }] = useSize<HTMLCanvasElement>();
  const [loadCount, setLoadCount] = useState(0);
  const [error, setError] = useState<string>();
  const tiles = useMemo(
    () => new TileCache(recording, () => setLoadCount((count) => count + 1)),
    [recording],
  );
  useLayoutEffect(() => {
    const canvas = canvasRef.current;
    if (!canvas || !width) return;
    const state = tiles.draw(canvas, view, tone);
    canvas.ariaBusy = String(!state.isComplete && !state.error);
    setError(state.error);
  }, [tiles, view, tone, width, height, loadCount]);
  return (
    <>
      <canvas ref={canvasRef} width={Math.round(width)} height={Math.round(height)} />
      <p class="plot-loading">Loading…</p>
      {error && <p class="plot-message">{error}</p>}
    </>
  );
}
