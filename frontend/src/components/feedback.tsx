/** Says what is happening: empty, loading, progress and error states. */

import type { ComponentChildren } from "preact";
import type { JobKind } from "../api/types";
import { formatCount, formatPercent } from "../format";
import { getLink, type Screen } from "../state/route";
import { cancelJob, isJobActive, status } from "../state/session";

const MAX_LISTED_PROBLEMS = 200;

export function EmptyState({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

/** Stands in for data that is loading, or that failed to load. */
export function Placeholder({ error }: { error?: string }) {
  return error ? (
    <p class="alert error" role="alert">
      {error}
    </p>
  ) : (
    <p class="empty" aria-busy="true">
      Loading…
    </p>
  );
}

export function NextLink({ screen, children }: { screen: Screen; children: ComponentChildren }) {
  return (
    <a class="button primary" href={getLink(screen)}>
      {children}
    </a>
  );
}

export function NeedsExample() {
  return (
    <EmptyState title="Mark one example first">
      <p>The recognizer starts from a labelled box around the sound that you are looking for.</p>
      <NextLink screen="mark">Mark a sound</NextLink>
    </EmptyState>
  );
}

export function NeedsResults() {
  return (
    <EmptyState title="There are no detections yet">
      <p>This step uses the results of searching all recordings.</p>
      <NextLink screen="detect">Go to detection</NextLink>
    </EmptyState>
  );
}

export function JobStatus({ kind }: { kind: JobKind }) {
  const job = status.value.jobs[kind];
  if (job?.state === "failed") return <Placeholder error={job.error} />;
  if (!job || !isJobActive(kind)) return null;
  const isCancelling = job.state === "cancelling";
  return (
    <div class="job" role="status">
      <span>{isCancelling ? "Cancelling" : job.description}…</span>
      <span class="progress-slot">
        {job.fraction !== null && <progress value={job.fraction} />}
      </span>
      <span class="number">{job.fraction !== null && formatPercent(job.fraction)}</span>
      <button type="button" disabled={isCancelling} onClick={() => cancelJob(kind)}>
        Cancel
      </button>
    </div>
  );
}

export function ProblemList({ summary, problems }: { summary: string; problems: string[] }) {
  if (!problems.length) return null;
  return (
    <details class="alert">
      <summary>
        {formatCount(problems.length, "file")} {summary}
      </summary>
      <ul>
        {problems.slice(0, MAX_LISTED_PROBLEMS).map((problem) => (
          <li key={problem}>{problem}</li>
        ))}
      </ul>
    </details>
  );
}

interface HeadingProps {
  title: string;
  description: string;
  children?: ComponentChildren;
}

export function ScreenHeading({ title, description, children }: HeadingProps) {
  return (
    <div class="heading">
      <div>
        <h1>{title}</h1>
        <p>{description}</p>
      </div>
      {children}
    </div>
  );
}
