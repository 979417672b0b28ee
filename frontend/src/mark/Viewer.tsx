import type { Recording, Region } from "../api/types";
import { IconButton, KeyHints, Select } from "../components/controls";
import { Icon } from "../components/Icon";
import { formatCount, formatDuration, formatFrequency, formatStartTime } from "../format";
import { useHotkeys, useResource } from "../state/hooks";
import { DisplayControls, tone } from "./DisplayControls";
import { boxHistory, redoStep, undoStep } from "./history";
import { Inspector } from "./Inspector";
import { Plot } from "./Plot";
import { PositionField } from "./PositionField";
import { Scrollbar } from "./Scrollbar";
import { useBoxes } from "./useBoxes";
import { usePlayback } from "./usePlayback";
import { BOX_HINTS, useViewerKeys, VIEW_HINTS } from "./useViewerKeys";
import { useViewport } from "./useViewport";

const SLOWDOWNS = {
  1: "Real time",
  2: "2× slower",
  4: "4× slower",
  10: "10× slower",
  20: "20× slower",
  0.25: "4× faster",
};

/** One recording, to listen to and to mark. It opens around the interval `focus`. */
export function Viewer({ recording, focus }: { recording: Recording; focus?: [number, number] }) {
  const viewport = useViewport(recording, focus);
  const editor = useBoxes(recording.id);
  const detections = useResource<Region[]>("detections", { recording: recording.id }).data ?? [];
  const { selected } = editor;
  const { cursor, setCursor, slowdown, setSlowdown, isPlaying, togglePlay } = usePlayback(
    recording,
    viewport,
    selected,
  );

  function jumpTo(time: number): void {
    viewport.centerOn(time);
    setCursor(time);
  }

  useViewerKeys(viewport, editor);
  useHotkeys({
    " ": togglePlay,
    "ctrl+z": (event) => (event.shiftKey ? redoStep() : undoStep()),
    "ctrl+y": redoStep,
  });

  const facts = [
    recording.site,
    recording.start_time && formatStartTime(recording.start_time),
    formatDuration(recording.seconds),
    formatFrequency(recording.sample_rate),
    detections.length > 0 &&
      `${formatCount(detections.length, "detection")}, as bars at the bottom`,
  ];
  return (
    <section class="viewer">
      <div class="toolbar">
        <h1>{recording.name}</h1>
        <span class="muted">{facts.filter(Boolean).join(" · ")}</span>
        <span class="spacer" />
        <IconButton
          icon="undo"
          label="Undo"
          hotkey="Ctrl+Z"
          disabled={!boxHistory.value.done.length}
          onClick={undoStep}
        />
        <IconButton
          icon="redo"
          label="Redo"
          hotkey="Ctrl+Y"
          disabled={!boxHistory.value.undone.length}
          onClick={redoStep}
        />
      </div>
      <div class="toolbar">
        <button type="button" class="play-button" onClick={togglePlay}>
          <Icon name={isPlaying ? "stop" : "play"} />
          {isPlaying ? "Stop" : "Play"}
        </button>
        <Select
          label="Playback speed"
          value={String(slowdown)}
          options={SLOWDOWNS}
          onChange={(value) => setSlowdown(Number(value))}
        />
        <PositionField onJump={jumpTo} />
        <span class="spacer" />
        <DisplayControls viewport={viewport} />
      </div>
      <Plot
        recording={recording}
        viewport={viewport}
        editor={editor}
        detections={detections}
        tone={tone.value}
        cursor={cursor}
        onCursorChange={setCursor}
      />
      <Scrollbar
        recording={recording}
        viewport={viewport}
        regions={[...detections, ...editor.boxes]}
      />
      {selected ? (
        <Inspector
          key={selected.id}
          box={selected}
          onChange={(changes) => editor.changeBox(selected, changes)}
        />
      ) : (
        <p class="toolbar inspector muted">
          Drag a tight box around one sound to mark it. Click to set where playback starts. Scroll
          to zoom, or sideways to move.
        </p>
      )}
      <KeyHints hints={selected ? BOX_HINTS : VIEW_HINTS} />
    </section>
  );
}
