import type { Signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Card, Page, PageKind } from "../api/types";
import { IconButton, KeyHints } from "../components/controls";
import { EmptyState, JobStatus, Placeholder } from "../components/feedback";
import { saveEdit } from "../state/edits";
import { useResource } from "../state/hooks";
import { isJobActive, overview } from "../state/session";
import { CardGrid, isAutoplay, isWide } from "./CardGrid";

type Hints = [string, string][];

const COMMON_HINTS: Hints = [
  ["← →", "move"],
  ["Space", "play"],
  ["C", "context"],
  ["O", "open"],
  ["F", "find more"],
];
const VERDICT_HINTS: Hints = [
  ["Y", "accept"],
  ["N", "reject"],
  ["U", "unsure"],
  ["L", "relabel"],
  ["Z", "undo"],
];
const RESIZE_HINTS: Hints = [
  ["A S", "start"],
  ["D G", "end"],
];
const HINTS: Record<PageKind, Hints> = {
  search: [...VERDICT_HINTS, ...RESIZE_HINTS, ...COMMON_HINTS],
  review: [...VERDICT_HINTS, ...RESIZE_HINTS, ...COMMON_HINTS, ["Enter", "next page"]],
  sample: [...VERDICT_HINTS, ...COMMON_HINTS, ["Enter", "next page"]],
  clusters: COMMON_HINTS,
};

/** Shows the latest page of `kind`, or `children` if there is none yet. */
export function PageBrowser({ kind, children }: { kind: PageKind; children: ComponentChildren }) {
  const pageCount = overview.value?.page_counts[kind] ?? 0;
  const [earlierNumber, setEarlierNumber] = useState<number>();
  useEffect(() => setEarlierNumber(undefined), [pageCount]);
  const number = earlierNumber ?? pageCount;
  return (
    <section class="pages">
      <JobStatus kind={kind} />
      {pageCount > 0 && (
        <PageView key={number} kind={kind} number={number}>
          <IconButton
            icon="previous"
            label="Earlier page"
            disabled={number === 1}
            onClick={() => setEarlierNumber(number - 1)}
          />
          <span>
            Page {number} of {pageCount}
          </span>
          <IconButton
            icon="next"
            label="Later page"
            disabled={number === pageCount}
            onClick={() => setEarlierNumber(number + 1)}
          />
        </PageView>
      )}
      {pageCount === 0 && !isJobActive(kind) && children}
    </section>
  );
}

function PageView({
  kind,
  number,
  children,
}: {
  kind: PageKind;
  number: number;
  children: ComponentChildren;
}) {
  const { data: page, error, updateData } = useResource<Page>(`pages/${kind}/${number}`);
  const [defaultLabel, setDefaultLabel] = useState("");
  if (!page) return <Placeholder error={error} />;

  function changeCard({ id }: Card, changes: Partial<Card>): void {
    const change = (card: Card) => (card.id === id ? { ...card, ...changes } : card);
    updateData((old) => ({ ...old, cards: old.cards.map(change) }));
    if (changes.accepted_label) setDefaultLabel(changes.accepted_label);
    void saveEdit(`cards/${id}`, { method: "PATCH", body: changes });
  }

  const decidedCount = page.cards.filter((card) => card.verdict).length;
  return (
    <div class="page" inert={isJobActive(kind)}>
      <div class="toolbar">
        <h2>{page.title}</h2>
        {kind !== "clusters" && (
          <span class="muted">
            {decidedCount} of {page.cards.length} decided
          </span>
        )}
        <span class="spacer" />
        <Toggle label="Autoplay" isOn={isAutoplay} />
        <Toggle label="More context" isOn={isWide} />
        {children}
      </div>
      {page.cards.length ? (
        <CardGrid page={page} defaultLabel={defaultLabel} onChange={changeCard} />
      ) : (
        <EmptyState title="Nothing is left to decide">
          <p>No candidate was found that you have not marked or decided already.</p>
        </EmptyState>
      )}
      <KeyHints hints={HINTS[kind]} />
    </div>
  );
}

function Toggle({ label, isOn }: { label: string; isOn: Signal<boolean> }) {
  return (
    <label class="field">
      <input type="checkbox" checked={isOn.value} onChange={() => (isOn.value = !isOn.value)} />
      {label}
    </label>
  );
}
