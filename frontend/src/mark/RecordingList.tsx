import { Fragment } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Entry } from "../api/types";
import { Select } from "../components/controls";
import { formatCount, formatStartTime } from "../format";
import { useHotkeys } from "../state/hooks";
import { getLink, navigateTo } from "../state/route";
import { overview } from "../state/session";

const PAGE_SIZE = 150;

/** The recordings by site and time. Only a window of them is rendered, so thousands stay fast. */
export function RecordingList({ entries, currentId }: { entries: Entry[]; currentId?: string }) {
  const [site, setSite] = useState("");
  const [text, setText] = useState("");
  const [extraCount, setExtraCount] = useState(0);
  const currentRef = useRef<HTMLAnchorElement>(null);
  const sites = useMemo(
    () => Object.fromEntries([["", "All sites"], ...entries.map(({ site }) => [site, site])]),
    [entries],
  );
  const matches = useMemo(
    () => entries.filter((entry) => isMatch(entry, site, text)),
    [entries, site, text],
  );
  const currentIndex = matches.findIndex(({ id }) => id === currentId);
  const reach = PAGE_SIZE + extraCount;
  const shown = matches.slice(Math.max(0, currentIndex - reach), currentIndex + reach);

  function openNeighbor(direction: number): void {
    const entry = matches[currentIndex + direction];
    if (entry) navigateTo("mark", { recording: entry.id });
  }
  useHotkeys({ j: () => openNeighbor(1), k: () => openNeighbor(-1) });
  useEffect(() => void currentRef.current?.scrollIntoView({ block: "nearest" }), [currentId]);

  return (
    <>
      <Select label="Site" value={site} options={sites} onChange={setSite} />
      <input
        type="search"
        aria-label="Filter"
        placeholder="Name, date or time"
        onInput={(event) => setText(event.currentTarget.value)}
      />
      <nav class="recordings" aria-label="Recordings">
        {shown.map((entry, index) => (
          <Fragment key={entry.id}>
            {entry.site !== shown[index - 1]?.site && <h2>{entry.site}</h2>}
            <a
              ref={entry.id === currentId ? currentRef : undefined}
              href={getLink("mark", { recording: entry.id })}
              title={entry.name}
              aria-current={entry.id === currentId}
              tabIndex={index === 0 || entry.id === currentId ? 0 : -1}
            >
              <span>{entry.start_time ? formatStartTime(entry.start_time) : entry.name}</span>
              <b title="Boxes">{overview.value?.box_counts[entry.id]}</b>
            </a>
          </Fragment>
        ))}
        {shown.length < matches.length && (
          <button type="button" onClick={() => setExtraCount(extraCount + 4 * PAGE_SIZE)}>
            Show more of {formatCount(matches.length)}
          </button>
        )}
        {!matches.length && <p class="muted">No recording matches.</p>}
      </nav>
    </>
  );
}

function isMatch(entry: Entry, site: string, text: string): boolean {
  const description = `${entry.site} ${entry.name} ${formatStartTime(entry.start_time ?? "")}`;
  const hasWord = (word: string) => description.toLowerCase().includes(word);
  return (!site || entry.site === site) && text.toLowerCase().split(" ").every(hasWord);
}
