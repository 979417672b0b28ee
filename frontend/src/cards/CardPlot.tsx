import { useMemo } from "preact/hooks";
import type { Bounds, Card, Recording } from "../api/types";
import { chooseSlowdown, type Excerpt } from "../audio/player";
import { formatDuration } from "../format";
import { BoundsFrame } from "../spectrogram/BoundsFrame";
import { FrequencyAxis, Playhead } from "../spectrogram/Overlays";
import { StaticSpectrogram } from "../spectrogram/StaticSpectrogram";
import { clamp, type Viewport } from "../spectrogram/viewport";

const WIDE_CONTEXT_FACTOR = 5;

/** Returns the card with its context. It ignores later bounds, so that dragging does not move it. */
export function useCardView(card: Card, recording: Recording, isWide: boolean): Viewport {
  return useMemo(() => {
    const context =
      clamp(1.25 * (card.end - card.start), 0.01, 3) * (isWide ? WIDE_CONTEXT_FACTOR : 1);
    const nyquist = recording.sample_rate / 2;
    return {
      start: Math.max(0, card.start - context),
      end: Math.min(recording.seconds, card.end + context),
      low: 0,
      high: card.high && !isWide ? Math.min(nyquist, 1.6 * card.high) : nyquist,
    };
  }, [card.id, isWide]);
}

export function getExcerpt(card: Card, view: Viewport): Excerpt {
  const { start, end, high } = view;
  const slowdown = chooseSlowdown(high);
  return { owner: `card ${card.id}`, recording: card.recording, start, end, slowdown };
}

interface Props {
  card: Card;
  view: Viewport;
  onResize?: (changes: Partial<Bounds>) => void;
}

export function CardPlot({ card, view, onResize }: Props) {
  const { owner, slowdown } = getExcerpt(card, view);
  return (
    <div class="plot">
      <StaticSpectrogram recording={card.recording} view={view} />
      <BoundsFrame
        class="interval"
        view={view}
        bounds={{ start: card.start, end: card.end, low: null, high: null }}
        handles={onResize ? [["start"], ["end"]] : []}
        onChange={(changes) => onResize?.(changes)}
      />
      <FrequencyAxis view={view} tickCount={5} />
      <span class="plot-note">
        {formatDuration(card.end - card.start)}
        {slowdown > 1 && ` · plays ${slowdown}× slower`}
      </span>
      <Playhead view={view} owner={owner} />
    </div>
  );
}
