import { moveEdges } from "../spectrogram/BoundsFrame";
import { useHotkeys } from "../state/hooks";
import { ZOOM_FACTOR } from "./DisplayControls";
import { ALL_EDGES } from "./Plot";
import type { BoxEditor } from "./useBoxes";
import type { ViewportControls } from "./useViewport";

const PAN_FRACTION = 0.2;
const NUDGE_FRACTION = 0.01;

export const VIEW_HINTS: [string, string][] = [
  ["Space", "play"],
  ["← →", "scroll"],
  ["+ −", "zoom"],
  ["G", "go to time"],
  ["B", "new box"],
  [", .", "select box"],
  ["J K", "recording"],
];
export const BOX_HINTS: [string, string][] = [
  ["Space", "play box"],
  ["← ↑ ↓ →", "move, with Shift resize"],
  ["L", "label"],
  ["F", "find more"],
  ["Del", "delete"],
  ["Esc", "deselect"],
];

/** Binds the keys that move the view, and that create, select and move boxes. */
export function useViewerKeys(
  { view, pan, zoom, centerOn }: ViewportControls,
  editor: BoxEditor,
): void {
  const { boxes, selected } = editor;
  const [span, bandwidth] = [view.end - view.start, view.high - view.low];

  const handleArrow = (x: number, y: number) => (event: KeyboardEvent) => {
    if (!selected) return pan(x * PAN_FRACTION);
    const [seconds, hertz] = [x * span * NUDGE_FRACTION, y * bandwidth * NUDGE_FRACTION];
    const edges = event.shiftKey ? (["end", "high"] as const) : ALL_EDGES;
    editor.changeBox(selected, moveEdges(view, selected, [...edges], seconds, hertz));
  };

  function selectNeighbor(direction: number): void {
    const ordered = boxes.toSorted((a, b) => direction * (a.start - b.start));
    const isAhead =
      direction > 0 ? (time: number) => time >= view.start : (time: number) => time <= view.end;
    const box = selected
      ? ordered[ordered.indexOf(selected) + 1]
      : ordered.find(({ start }) => isAhead(start));
    if (!box) return;
    editor.selectBox(box.id);
    if (box.start < view.start || box.end > view.end) centerOn((box.start + box.end) / 2);
  }

  useHotkeys({
    arrowleft: handleArrow(-1, 0),
    arrowright: handleArrow(1, 0),
    ...(selected && { arrowup: handleArrow(0, 1), arrowdown: handleArrow(0, -1) }),
    pageup: () => pan(-0.9),
    pagedown: () => pan(0.9),
    "+": () => zoom(1 / ZOOM_FACTOR),
    "=": () => zoom(1 / ZOOM_FACTOR),
    "-": () => zoom(ZOOM_FACTOR),
    ",": () => selectNeighbor(-1),
    ".": () => selectNeighbor(1),
    escape: () => editor.selectBox(undefined),
    b: () =>
      editor.addBox({
        start: view.start + 0.45 * span,
        end: view.start + 0.55 * span,
        low: view.low + 0.2 * bandwidth,
        high: view.low + 0.6 * bandwidth,
      }),
  });
}
