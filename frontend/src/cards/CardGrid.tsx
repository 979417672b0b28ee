import { signal } from "@preact/signals";
import { Fragment } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Card, Page } from "../api/types";
import { stopPlayback } from "../audio/player";
import { clamp } from "../spectrogram/viewport";
import { useHotkeys } from "../state/hooks";
import { isJobActive } from "../state/session";
import { CardView } from "./CardView";

export const isWide = signal(false);
export const isAutoplay = signal(false);

interface Props {
  page: Page;
  defaultLabel: string;
  onChange: (card: Card, changes: Partial<Card>) => void;
}

/** A page's cards, of which the keys act on the current one. A verdict advances to the next. */
export function CardGrid({ page: { kind, cards }, defaultLabel, onChange }: Props) {
  const listRef = useRef<HTMLUListElement>(null);
  const [currentIndex, setCurrentIndex] = useState(() =>
    Math.max(
      0,
      cards.findIndex((card) => !card.verdict),
    ),
  );
  const undoStack = useRef<Card[]>([]).current;
  const getElements = () => [...(listRef.current?.querySelectorAll<HTMLElement>(".card") ?? [])];

  function selectCard(index: number): void {
    const clamped = clamp(index, 0, cards.length - 1);
    setCurrentIndex(clamped);
    getElements()[clamped]?.focus();
  }
  function moveByRow(direction: number): void {
    const elements = direction > 0 ? getElements() : getElements().reverse();
    const current = getElements()[currentIndex];
    if (!current) return;
    const following = elements.slice(elements.indexOf(current) + 1);
    following.find((element) => element.offsetLeft === current.offsetLeft)?.focus();
  }
  function changeCard(card: Card, index: number, changes: Partial<Card>): void {
    undoStack.push(card);
    onChange(card, changes);
    if (changes.verdict) selectCard(index + 1);
  }
  function undo(): void {
    const card = undoStack.pop();
    if (!card) return;
    const { start, end, verdict, accepted_label } = card;
    onChange(card, { start, end, verdict, accepted_label });
    selectCard(cards.findIndex(({ id }) => id === card.id));
  }

  useLayoutEffect(() => getElements()[currentIndex]?.focus({ preventScroll: true }), []);
  useEffect(() => stopPlayback, []);
  useHotkeys({
    arrowleft: () => selectCard(currentIndex - 1),
    arrowright: () => selectCard(currentIndex + 1),
    arrowup: () => moveByRow(-1),
    arrowdown: () => moveByRow(1),
    c: () => (isWide.value = !isWide.value),
    z: undo,
    "ctrl+z": undo,
  });

  return (
    <ul ref={listRef} class={`cards ${kind}`}>
      {cards.map((card, index) => (
        <Fragment key={card.id}>
          {card.group && card.group !== cards[index - 1]?.group && (
            <li class="group">{card.group}</li>
          )}
          <CardView
            card={card}
            kind={kind}
            isCurrent={index === currentIndex && !isJobActive(kind)}
            isWide={isWide.value}
            isAutoplay={isAutoplay.value}
            defaultLabel={defaultLabel}
            onSelect={() => setCurrentIndex(index)}
            onChange={(changes) => changeCard(card, index, changes)}
          />
        </Fragment>
      ))}
    </ul>
  );
}
