import { useSignal } from "@preact/signals";
import { useRef, useState } from "preact/hooks";
import type { Bounds, Recording, Region } from "../api/types";
import { getClassColor } from "../components/controls";
import { formatFrequency, formatTime } from "../format";
import { BoundsFrame, type Edge } from "../spectrogram/BoundsFrame";
import { FrequencyAxis, Playhead, TimeAxis } from "../spectrogram/Overlays";
import { TiledSpectrogram } from "../spectrogram/TiledSpectrogram";
import type { Tone } from "../spectrogram/tiles";
import {
  getBoundsStyle,
  getTimeFraction,
  isVisible,
  locatePointer,
  toPercent,
  trackDrag,
} from "../spectrogram/viewport";
import type { BoxEditor } from "./useBoxes";
import { PLAYBACK_OWNER } from "./usePlayback";
import type { ViewportControls } from "./useViewport";

export const ALL_EDGES: Edge[] = ["start", "end", "low", "high"];

const SIDES: Edge[][] = ALL_EDGES.map((edge) => [edge]);
const CORNERS: Edge[][] = [
  ["start", "low"],
  ["start", "high"],
  ["end", "low"],
  ["end", "high"],
];
const ZOOM_PER_WHEEL_PIXEL = 1.003;

interface Props {
  recording: Recording;
  viewport: ViewportControls;
  editor: BoxEditor;
  detections: Region[];
  tone: Tone;
  cursor: number;
  onCursorChange: (time: number) => void;
}

/** The large spectrogram. Dragging draws a box, and the wheel zooms or, sideways, scrolls. */
export function Plot({
  recording,
  viewport: { view, pan, zoom },
  editor,
  detections,
  tone,
  cursor,
  onCursorChange,
}: Props) {
  const plotRef = useRef<HTMLDivElement>(null);
  const [draft, setDraft] = useState<Bounds>();
  const readout = useSignal("");
  const locate = (event: MouseEvent) => locatePointer(view, plotRef.current as Element, event);

  function startDrawing(down: PointerEvent): void {
    if (down.button !== 0) return;
    editor.selectBox(undefined);
    const origin = locate(down);
    onCursorChange(origin.time);
    const getBounds = (event: PointerEvent) => {
      const { time, hertz } = locate(event);
      const [start, end] = [Math.min(origin.time, time), Math.max(origin.time, time)];
      return {
        start,
        end,
        low: Math.min(origin.hertz, hertz),
        high: Math.max(origin.hertz, hertz),
      };
    };
    const finishDrawing = (event: PointerEvent) => {
      const bounds = getBounds(event);
      const isFlat = Math.abs(event.clientY - down.clientY) < 5; // it then marks only a time range
      setDraft(undefined);
      if (bounds.start < bounds.end)
        editor.addBox(isFlat ? { ...bounds, low: null, high: null } : bounds);
    };
    trackDrag(down, (event) => setDraft(getBounds(event)), finishDrawing);
  }

  function handleWheel(event: WheelEvent): void {
    event.preventDefault();
    const { deltaX, deltaY, shiftKey } = event;
    if (shiftKey || Math.abs(deltaX) > Math.abs(deltaY)) pan((deltaX || deltaY) / innerWidth);
    else zoom(ZOOM_PER_WHEEL_PIXEL ** deltaY, getTimeFraction(view, locate(event).time));
  }

  function showPosition(event: PointerEvent): void {
    const { time, hertz } = locate(event);
    readout.value = `${formatTime(time, 3)} · ${formatFrequency(hertz)}`;
  }

  return (
    <div class="figure" onPointerDownCapture={commitFocusedField}>
      <FrequencyAxis view={view} tickCount={12} />
      <div
        ref={plotRef}
        class="plot"
        onPointerDown={startDrawing}
        onPointerMove={showPosition}
        onPointerLeave={() => (readout.value = "")}
        onWheel={handleWheel}
      >
        <TiledSpectrogram recording={recording} view={view} tone={tone} />
        {detections
          .filter((event) => isVisible(view, event))
          .map((event) => {
            const { left, width } = getBoundsStyle(view, event);
            const style = { left, width, "--color": getClassColor(event.label) };
            return (
              <div
                key={`${event.start} ${event.label}`}
                class="detection"
                style={style}
                title={`Detected: ${event.label}`}
              />
            );
          })}
        {editor.boxes
          .filter((box) => isVisible(view, box))
          .map((box) => (
            <BoundsFrame
              key={box.id}
              class={box === editor.selected ? "box selected" : "box"}
              view={view}
              bounds={box}
              handles={box === editor.selected ? [ALL_EDGES, ...SIDES, ...CORNERS] : [ALL_EDGES]}
              color={getClassColor(box.label)}
              caption={box.label}
              onSelect={() => editor.selectBox(box.id)}
              onChange={(changes) => editor.changeBox(box, changes)}
            />
          ))}
        {draft && <div class="frame" style={getBoundsStyle(view, draft)} />}
        <div class="cursor" style={{ left: toPercent(getTimeFraction(view, cursor)) }} />
        <Playhead view={view} owner={PLAYBACK_OWNER} />
        <span class="plot-note">{readout}</span>
      </div>
      <TimeAxis view={view} tickCount={12} />
    </div>
  );
}

/** Saves a label that is being typed, before a change of the selection removes its field. */
function commitFocusedField(): void {
  if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
}
