/** Tables of a detection run's counts and precision. */

import type { ClassReport, Estimate, Report } from "../api/types";
import { formatCount, formatDuration, formatPercent } from "../format";
import { toPercent } from "../spectrogram/viewport";
import { ClassName } from "./controls";

export function CountTable({ report }: { report: Report }) {
  return (
    <>
      <h2>
        {formatCount(report.event_count, "detection")} in{" "}
        {formatCount(report.recording_count, "recording")} ({formatDuration(report.seconds)})
      </h2>
      <table>
        <thead>
          <tr>
            <th>Class</th>
            <th>Threshold</th>
            <th>Detections</th>
            <th>Of which right (95% interval)</th>
          </tr>
        </thead>
        <tbody>
          {report.classes.map(({ label, threshold, estimates }) => {
            const estimate = estimates.find((row) => row.threshold === threshold);
            return (
              <tr key={label}>
                <td>
                  <ClassName label={label} />
                </td>
                <td>{threshold}</td>
                <td>{formatCount(estimate?.event_count ?? 0)}</td>
                <td>{estimate && describeCorrectCount(estimate)}</td>
              </tr>
            );
          })}
        </tbody>
      </table>
    </>
  );
}

interface ThresholdTableProps {
  report: ClassReport;
  onChange: (threshold: number) => void;
}

export function ThresholdTable({ report, onChange }: ThresholdTableProps) {
  return (
    <table class="thresholds">
      <thead>
        <tr>
          <th>Threshold</th>
          <th>Count</th>
          <th colSpan={2}>Share that is right</th>
        </tr>
      </thead>
      <tbody>
        {report.estimates.map((estimate) => (
          <tr key={estimate.threshold}>
            <td>
              <label class="field">
                <input
                  type="radio"
                  name="threshold"
                  checked={estimate.threshold === report.threshold}
                  onChange={() => onChange(estimate.threshold)}
                />
                {estimate.threshold.toFixed(2)}
              </label>
            </td>
            <td>{formatCount(estimate.event_count)}</td>
            <td>{estimate.precision === null ? "–" : formatPercent(estimate.precision)}</td>
            <td>{estimate.event_count > 0 && <IntervalBar estimate={estimate} />}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function IntervalBar({
  estimate: { precision, precision_low, precision_high },
}: {
  estimate: Estimate;
}) {
  const description = `${formatPercent(precision_low)} to ${formatPercent(precision_high)}`;
  return (
    <div class="interval-bar" role="img" aria-label={description} title={description}>
      <span style={{ left: toPercent(precision_low), right: toPercent(1 - precision_high) }} />
      {precision !== null && <i style={{ left: toPercent(precision) }} />}
    </div>
  );
}

export function describeCorrectCount(estimate: Estimate): string {
  const { corrected_count: count, corrected_count_low: low, corrected_count_high: high } = estimate;
  const range = `${formatCount(low)} to ${formatCount(high)}`;
  if (low === high) return formatCount(low);
  if (!estimate.reviewed_count) return "not checked yet";
  return count === null ? range : `about ${formatCount(count)} (${range})`;
}
