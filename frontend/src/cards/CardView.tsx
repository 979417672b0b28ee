import { useComputed } from "@preact/signals";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Card, PageKind, Recording, Verdict } from "../api/types";
import { playExcerpt, playhead, togglePlayback } from "../audio/player";
import { ClassName, IconButton } from "../components/controls";
import { formatTime } from "../format";
import { type Edge, moveEdges } from "../spectrogram/BoundsFrame";
import { useAsync, useHotkeys } from "../state/hooks";
import { getRegionLink } from "../state/route";
import { loadRecording } from "../state/session";
import { CardPlot, getExcerpt, useCardView } from "./CardPlot";
import { findSimilar } from "./search";

const NUDGE_FRACTION = 0.015; // of the view

interface Props {
  card: Card;
  kind: PageKind;
  isCurrent: boolean;
  isWide: boolean;
  isAutoplay: boolean;
  /** What accepting calls a card that has no label of its own. */
  defaultLabel: string;
  onSelect: () => void;
  onChange: (changes: Partial<Card>) => void;
}

export function CardView(props: Props) {
  const { card, isCurrent, onSelect } = props;
  const { data: recording, error } = useAsync(card.recording, () => loadRecording(card.recording));
  return (
    <li
      class="card"
      data-verdict={card.verdict}
      aria-current={isCurrent}
      tabIndex={isCurrent ? 0 : -1}
      onFocusIn={onSelect}
    >
      {recording ? (
        <CardContent {...props} recording={recording} />
      ) : (
        <div class="plot" aria-busy={!error}>
          <p class="plot-message">{error ?? "Loading…"}</p>
        </div>
      )}
    </li>
  );
}

function CardContent(props: Props & { recording: Recording }) {
  const { card, kind, recording, isCurrent, onChange } = props;
  const [isRelabeling, setIsRelabeling] = useState(false);
  const view = useCardView(card, recording, props.isWide);
  const excerpt = getExcerpt(card, view);
  const isPlaying = useComputed(() => playhead.value?.owner === excerpt.owner).value;
  const [canDecide, canResize] = [kind !== "clusters", kind === "search" || kind === "review"];
  const label = card.accepted_label || card.label;
  const tabIndex = isCurrent ? 0 : -1;

  function decide(verdict: Verdict): void {
    const accepted_label = verdict === "accept" ? card.label || props.defaultLabel : "";
    if (verdict === "accept" && !accepted_label) setIsRelabeling(true);
    else onChange({ verdict, accepted_label });
  }
  const toggleVerdict = (verdict: Verdict) =>
    card.verdict === verdict ? onChange({ verdict: null, accepted_label: "" }) : decide(verdict);
  const nudge = (edge: Edge, direction: number) => () =>
    onChange(
      moveEdges(view, card, [edge], direction * NUDGE_FRACTION * (view.end - view.start), 0),
    );
  function finishRelabeling(accepted_label: string): void {
    setIsRelabeling(false);
    if (accepted_label) onChange({ verdict: "accept", accepted_label });
  }

  useEffect(() => {
    if (isCurrent && props.isAutoplay) void playExcerpt(excerpt);
  }, [isCurrent, props.isAutoplay]);
  useHotkeys(
    isCurrent
      ? {
          " ": () => togglePlayback(excerpt),
          f: () => findSimilar({ ...card, label }),
          o: () => location.assign(getRegionLink(card)),
          ...(canDecide && {
            y: () => decide("accept"),
            n: () => decide("reject"),
            u: () => decide("unsure"),
            l: () => setIsRelabeling(true),
          }),
          ...(canResize && {
            a: nudge("start", -1),
            s: nudge("start", 1),
            d: nudge("end", -1),
            g: nudge("end", 1),
          }),
        }
      : {},
  );

  const renderVerdict = (verdict: Verdict, name: string, hotkey: string) => (
    <IconButton
      icon={verdict}
      label={name}
      hotkey={hotkey}
      tabIndex={tabIndex}
      isPressed={card.verdict === verdict}
      onClick={() => toggleVerdict(verdict)}
    />
  );
  return (
    <>
      <CardPlot card={card} view={view} onResize={canResize ? onChange : undefined} />
      <div class="card-title">
        {label && <ClassName label={label} />}
        <a
          href={getRegionLink(card)}
          tabIndex={tabIndex}
          title={`Open ${recording.site}/${recording.name} (O)`}
        >
          {formatTime(card.start)} in {recording.site}/{recording.name}
        </a>
      </div>
      <div class="card-actions">
        {isRelabeling ? (
          <LabelPrompt onFinish={finishRelabeling} />
        ) : (
          <>
            <IconButton
              icon={isPlaying ? "stop" : "play"}
              label={isPlaying ? "Stop" : "Play"}
              hotkey="Space"
              tabIndex={tabIndex}
              onClick={() => togglePlayback(excerpt)}
            />
            {/* A sample hides the score, which would bias the reviewer. */}
            <span class="score">{canResize && card.score.toFixed(2)}</span>
            {canDecide ? (
              <>
                <IconButton
                  icon="label"
                  label="Relabel"
                  hotkey="L"
                  tabIndex={tabIndex}
                  onClick={() => setIsRelabeling(true)}
                />
                {renderVerdict("unsure", "Unsure", "U")}
                {renderVerdict("reject", "Reject", "N")}
                {renderVerdict("accept", "Accept", "Y")}
              </>
            ) : (
              <button type="button" tabIndex={tabIndex} onClick={() => findSimilar(card)}>
                Find more
              </button>
            )}
          </>
        )}
      </div>
    </>
  );
}

/** Asks for a class name. Escape finishes with an empty one. */
function LabelPrompt({ onFinish }: { onFinish: (label: string) => void }) {
  const inputRef = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => inputRef.current?.focus(), []);
  function handleKey({ key }: KeyboardEvent): void {
    const input = inputRef.current;
    if (!input || (key !== "Enter" && key !== "Escape")) return;
    input.closest("li")?.focus();
    onFinish(key === "Enter" ? input.value.trim() : "");
  }
  return (
    <input
      ref={inputRef}
      list="class-names"
      aria-label="Correct label"
      placeholder="What is it? Then Enter"
      onKeyDown={handleKey}
    />
  );
}
