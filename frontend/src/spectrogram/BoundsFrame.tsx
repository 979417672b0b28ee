import { useRef, useState } from "preact/hooks";
import type { Bounds } from "../api/types";
import { clamp, getBoundsStyle, locatePointer, trackDrag, type Viewport } from "./viewport";

export type Edge = keyof Bounds;

const MIN_FRACTION = 0.004; // of the view, below which a frame cannot be resized

interface Props {
  view: Viewport;
  bounds: Bounds;
  /** Each handle, as the edges that it moves. */
  handles: Edge[][];
  class?: string;
  color?: string;
  caption?: string;
  onSelect?: () => void;
  onChange: (changes: Partial<Bounds>) => void;
}

/** A rectangle on a spectrogram, whose edges can be dragged. Its parent element shows `view`. */
export function BoundsFrame({
  view,
  bounds,
  handles,
  color,
  caption,
  onSelect,
  onChange,
  ...props
}: Props) {
  const frameRef = useRef<HTMLDivElement>(null);
  const [draft, setDraft] = useState<Partial<Bounds>>({});

  function startDrag(down: PointerEvent, edges: Edge[]): void {
    const plot = frameRef.current?.parentElement;
    if (!plot || down.button !== 0) return;
    down.stopPropagation();
    onSelect?.();
    const origin = locatePointer(view, plot, down);
    const getChanges = (event: PointerEvent) => {
      const { time, hertz } = locatePointer(view, plot, event);
      return moveEdges(view, bounds, edges, time - origin.time, hertz - origin.hertz);
    };
    const finishDrag = (event: PointerEvent) => {
      setDraft({});
      onChange(getChanges(event));
    };
    trackDrag(down, (event) => setDraft(getChanges(event)), finishDrag);
  }

  const style = { ...getBoundsStyle(view, { ...bounds, ...draft }), "--color": color };
  return (
    <div ref={frameRef} class={`frame ${props.class ?? ""}`} style={style}>
      {caption && <span class="caption">{caption}</span>}
      {handles.map((edges) => (
        <div
          key={edges.join()}
          class="handle"
          data-edges={edges.join(" ")}
          onPointerDown={(event) => startDrag(event, edges)}
        />
      ))}
    </div>
  );
}

/** Returns the new positions of `edges`, which stay within `view` and never cross. */
export function moveEdges(
  view: Viewport,
  bounds: Bounds,
  edges: Edge[],
  seconds: number,
  hertz: number,
) {
  const moveRange = (lower: Edge, upper: Edge, distance: number): Partial<Bounds> => {
    const [from, to] = [bounds[lower] ?? view[lower], bounds[upper] ?? view[upper]];
    const [movesLower, movesUpper] = [edges.includes(lower), edges.includes(upper)];
    const slack = to - from - MIN_FRACTION * (view[upper] - view[lower]);
    const min = Math.min(0, movesLower ? view[lower] - from : -slack);
    const max = Math.max(0, movesUpper ? view[upper] - to : slack);
    const shift = clamp(distance, min, max);
    if (!shift) return {};
    return {
      ...(movesLower && { [lower]: Math.max(0, from + shift) }),
      ...(movesUpper && { [upper]: to + shift }),
    };
  };
  return { ...moveRange("start", "end", seconds), ...moveRange("low", "high", hertz) };
}
