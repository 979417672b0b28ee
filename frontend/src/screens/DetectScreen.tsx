import type { Report } from "../api/types";
import { ClassName } from "../components/controls";
import {
  JobStatus,
  NeedsExample,
  NextLink,
  Placeholder,
  ProblemList,
  ScreenHeading,
} from "../components/feedback";
import { CountTable } from "../components/results";
import { formatCount } from "../format";
import { useResource } from "../state/hooks";
import { isJobActive, overview, startJob } from "../state/session";

export function DetectScreen() {
  const { classes = [], has_results, can_resume } = overview.value ?? {};
  const isActive = isJobActive("detection");
  const renderButton = (text: string, resume: boolean, isPrimary: boolean) => (
    <button
      type="button"
      class={isPrimary ? "primary" : ""}
      onClick={() => startJob("detection", { query: { resume } })}
    >
      {text}
    </button>
  );
  return (
    <main class="narrow">
      <ScreenHeading
        title="Detect in all recordings"
        description="The search runs in the background, also when this window is closed. A stopped search resumes after its last finished recording."
      />
      {classes.length ? (
        <section class="panel">
          <h2>What to search for</h2>
          <ul class="class-list">
            {classes.map(({ label, count }) => (
              <li key={label}>
                <ClassName label={label} />
                <span class="muted">{formatCount(count, "example")}</span>
              </li>
            ))}
          </ul>
          <JobStatus kind="detection" />
          {!isActive && (
            <div class="toolbar">
              {can_resume && renderButton("Resume", true, true)}
              {renderButton(
                can_resume || has_results ? "Run again" : "Run detection",
                false,
                !can_resume && !has_results,
              )}
              {can_resume && (
                <span class="muted">The last search was stopped before it finished.</span>
              )}
            </div>
          )}
        </section>
      ) : (
        <NeedsExample />
      )}
      {has_results && <LastResults />}
    </main>
  );
}

function LastResults() {
  const { data: report, error } = useResource<Report>("report");
  if (!report) return <Placeholder error={error} />;
  return (
    <section class="panel">
      <CountTable report={report} />
      <ProblemList summary="could not be searched completely" problems={report.problems} />
      <div class="toolbar">
        <NextLink screen="check">Check how many are right</NextLink>
        {report.is_outdated && (
          <span class="muted">
            You have added boxes or decisions since. Run again to learn from them.
          </span>
        )}
      </div>
    </section>
  );
}
