import { useState } from "preact/hooks";
import type { ClassReport, Report } from "../api/types";
import { PageBrowser } from "../cards/PageBrowser";
import { Select } from "../components/controls";
import { EmptyState, NeedsResults, Placeholder, ScreenHeading } from "../components/feedback";
import { describeCorrectCount, ThresholdTable } from "../components/results";
import { formatCount } from "../format";
import { saveEdit } from "../state/edits";
import { useHotkeys, useResource } from "../state/hooks";
import { isJobActive, overview, startJob } from "../state/session";

export function CheckScreen() {
  return <main>{overview.value?.has_results ? <SampleCheck /> : <NeedsResults />}</main>;
}

function SampleCheck() {
  const { data: report, error, updateData } = useResource<Report>("report");
  const [chosenLabel, setChosenLabel] = useState(sessionStorage.getItem("checked class"));
  const current = report?.classes.find(({ label }) => label === chosenLabel) ?? report?.classes[0];
  const drawPage = () =>
    !isJobActive("sample") && startJob("sample", { body: { label: current?.label } });
  useHotkeys({ enter: drawPage });
  if (!report || !current) return <Placeholder error={error} />;

  function chooseClass(label: string): void {
    sessionStorage.setItem("checked class", label);
    setChosenLabel(label);
    if (overview.value?.page_counts.sample) void startJob("sample", { body: { label } });
  }
  function setThreshold(threshold: number): void {
    const change = (other: ClassReport) =>
      other.label === current?.label ? { ...other, threshold } : other;
    updateData((old) => ({ ...old, classes: old.classes.map(change) }));
    void saveEdit("threshold", { method: "PUT", body: { label: current?.label, threshold } });
  }
  const renderButton = (text: string) => (
    <button type="button" class="primary" disabled={isJobActive("sample")} onClick={drawPage}>
      {text}
    </button>
  );

  const labels = Object.fromEntries(report.classes.map(({ label }) => [label, label]));
  return (
    <>
      <ScreenHeading
        title="How many are right?"
        description="These detections are drawn at random. Judge them in order and skip none: each one narrows the estimate."
      >
        <Select label="Class" value={current.label} options={labels} onChange={chooseClass} />
        {Boolean(overview.value?.page_counts.sample) && renderButton("Check the next page")}
      </ScreenHeading>
      <div class="columns">
        <PageBrowser kind="sample">
          <EmptyState title="Judge a random sample">
            <p>About a hundred detections give a useful estimate, and you can stop at any time.</p>
            {renderButton("Start checking")}
          </EmptyState>
        </PageBrowser>
        <aside class="panel">
          <h2>Pick a threshold for {current.label}</h2>
          <ThresholdTable report={current} onChange={setThreshold} />
          <Conclusion report={current} />
        </aside>
      </div>
    </>
  );
}

function Conclusion({
  report: { estimates, threshold, suggested_threshold },
}: {
  report: ClassReport;
}) {
  const estimate = estimates.find((row) => row.threshold === threshold);
  if (!estimate) return null;
  return (
    <>
      <p class="conclusion">
        <b>{formatCount(estimate.event_count, "detection")}</b> at {threshold}. Right:{" "}
        <b>{describeCorrectCount(estimate)}</b>.
      </p>
      <p class="muted">
        {suggested_threshold === null
          ? "No threshold is shown to be 90% right yet."
          : `From ${suggested_threshold} up, at least 90% are right.`}{" "}
        Bars are 95% intervals, from {formatCount(estimates[0]?.reviewed_count ?? 0)} judged. Sounds
        that were missed are not counted.
      </p>
    </>
  );
}
