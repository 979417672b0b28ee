import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { downloadFile, fetchJson, type Query, sendRequest } from "../api/client";
import type { Report } from "../api/types";
import { IconButton, Select, TABLE_FORMATS } from "../components/controls";
import { NeedsResults, Placeholder, ProblemList, ScreenHeading } from "../components/feedback";
import { CountTable } from "../components/results";
import { useAsync, useResource } from "../state/hooks";
import { showError } from "../state/notices";
import { overview } from "../state/session";

const INTERVALS = { "10min": "10 minutes", "1h": "Hourly", "1d": "Daily" };

export function ExportScreen() {
  return <main>{overview.value?.has_results ? <Results /> : <NeedsResults />}</main>;
}

function Results() {
  const { data: report, error } = useResource<Report>("report");
  const [format, setFormat] = useState("csv");
  const [interval, setInterval] = useState("1h");
  if (!report) return <Placeholder error={error} />;
  return (
    <>
      <ScreenHeading
        title="Export the results"
        description="The tables hold every detection at or above its class’s threshold, also those that you rejected."
      />
      <div class="columns">
        <section class="panel">
          <CountTable report={report} />
          <ProblemList summary="could not be searched completely" problems={report.problems} />
          <UndatedRecordings run={report.run} />
          <ActivityPlot
            version={JSON.stringify([report.run, report.classes.map((c) => c.threshold)])}
          />
        </section>
        <aside class="panel">
          <h2>Downloads</h2>
          <Download
            file="events"
            name="Detections"
            description="One row per event"
            query={{ format }}
          >
            <Select
              label="Format of the detections"
              value={format}
              options={TABLE_FORMATS}
              onChange={setFormat}
            />
          </Download>
          <Download
            file="activity"
            name="Activity"
            description="By site and time"
            query={{ interval }}
          >
            <Select label="Interval" value={interval} options={INTERVALS} onChange={setInterval} />
          </Download>
          <Download file="summary" name="Recordings" description="Counts and problems per file" />
          <Download
            file="precision"
            name="Precision"
            description="Corrected counts per threshold"
          />
          <Download
            file="decisions"
            name="Decisions"
            description="What you accepted and rejected"
          />
          <Download file="plot" name="Plot" description="As a PNG image" />
          <Download
            file="recognizer"
            name="Recognizer"
            description="For audiofew detect, on other recordings"
          />
        </aside>
      </div>
    </>
  );
}

interface DownloadProps {
  file: string;
  name: string;
  description: string;
  query?: Query;
  children?: ComponentChildren;
}

function Download({ file, name, description, query, children }: DownloadProps) {
  return (
    <div class="download-row">
      <div>
        <h3>{name}</h3>
        <p class="muted">{description}</p>
      </div>
      {children}
      <IconButton
        icon="download"
        label={`Download ${name}`}
        onClick={() => downloadFile(`report/${file}`, query).catch(showError)}
      />
    </div>
  );
}

function UndatedRecordings({ run }: { run: string }) {
  const { data: problems = [] } = useAsync(run, () => fetchJson<string[]>("undated"));
  return (
    <ProblemList
      summary="without a start time, and so not in the activity table"
      problems={problems}
    />
  );
}

function ActivityPlot({ version }: { version: string }) {
  const loadImage = async () =>
    URL.createObjectURL(await (await sendRequest("report/plot")).blob());
  const { data: url, error } = useAsync(version, loadImage);
  useEffect(() => () => URL.revokeObjectURL(url ?? ""), [url]);
  return url ? <img src={url} alt="The detections over time" /> : <Placeholder error={error} />;
}
