import { useRef } from "preact/hooks";
import type { Recording, Region } from "../api/types";
import { getClassColor } from "../components/controls";
import { getBoundsStyle, locatePointer, toPercent, trackDrag } from "../spectrogram/viewport";
import type { ViewportControls } from "./useViewport";

const SLOT_COUNT = 500;

interface Props {
  recording: Recording;
  viewport: ViewportControls;
  regions: Region[];
}

/** The whole recording, with the visible window and where `regions` are. */
export function Scrollbar({
  recording: { seconds },
  viewport: { view, centerOn },
  regions,
}: Props) {
  const trackRef = useRef<HTMLDivElement>(null);
  const whole = { ...view, start: 0, end: seconds };
  const slots = new Map(
    regions.map((r) => [Math.floor((SLOT_COUNT * r.start) / seconds), r.label]),
  );
  const scroll = (event: PointerEvent) =>
    centerOn(locatePointer(whole, trackRef.current as Element, event).time);

  function startScrolling(down: PointerEvent): void {
    scroll(down);
    trackDrag(down, scroll);
  }

  return (
    <div ref={trackRef} class="scrollbar" onPointerDown={startScrolling}>
      <div class="thumb" style={getBoundsStyle(whole, view)} />
      {[...slots].map(([slot, label]) => (
        <i
          key={slot}
          style={{ left: toPercent(slot / SLOT_COUNT), "--color": getClassColor(label) }}
        />
      ))}
    </div>
  );
}
