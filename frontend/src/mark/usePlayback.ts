import { useComputed } from "@preact/signals";
import { useEffect, useState } from "preact/hooks";
import type { Bounds, Recording } from "../api/types";
import { chooseSlowdown, playhead, stopPlayback, togglePlayback } from "../audio/player";
import type { ViewportControls } from "./useViewport";

export const PLAYBACK_OWNER = "viewer";

/** Plays the selected box, or else onwards from the cursor, turning the view's pages as it goes. */
export function usePlayback(
  recording: Recording,
  { view, pan }: ViewportControls,
  selected?: Bounds,
) {
  const [cursor, setCursor] = useState(0);
  const [chosenSlowdown, setSlowdown] = useState<number>();
  const slowdown = chosenSlowdown ?? chooseSlowdown(view.high);
  const isPlaying = useComputed(() => playhead.value !== null).value;

  function togglePlay(): void {
    const origin = view.start <= cursor && cursor < view.end ? cursor : view.start;
    const { start, end } = selected ?? { start: origin, end: recording.seconds };
    togglePlayback({ owner: PLAYBACK_OWNER, recording: recording.id, start, end, slowdown });
  }

  useEffect(() => stopPlayback, []);
  useEffect(() => {
    let wasVisible = false; // a user who has scrolled away is not taken back
    return playhead.subscribe((position) => {
      const time = position?.time ?? -1;
      if (wasVisible && time > view.end) pan(1);
      wasVisible = view.start <= time && time <= view.end;
    });
  }, [view]);

  return { cursor, setCursor, slowdown, setSlowdown, isPlaying, togglePlay };
}
