import { useState } from "preact/hooks";
import { ApiError, downloadFile } from "../api/client";
import type { TableImport } from "../api/types";
import { FileButton, Select, TABLE_FORMATS } from "../components/controls";
import { Icon } from "../components/Icon";
import { formatCount } from "../format";
import { sendEdit, waitForEdits } from "../state/edits";
import { showError, showNotice } from "../state/notices";
import { checkUploadSize } from "./ExampleUpload";
import { recordCreation } from "./history";

const TABLE_SUFFIXES = ".csv,.tsv,.txt,.xlsx,.xls,.ods";

/** Imports annotation tables as boxes, and exports all boxes. */
export function TableTransfer({ openRecording }: { openRecording?: string }) {
  const [format, setFormat] = useState("csv");
  const exportBoxes = () => waitForEdits().then(() => downloadFile("boxes/export", { format }));
  return (
    <details>
      <summary>Import or export boxes</summary>
      <FileButton
        accept={TABLE_SUFFIXES}
        onFiles={(files) => importTables(files, openRecording).catch(showError)}
      >
        Import tables
      </FileButton>
      <div class="field">
        <Select
          label="Format of the boxes"
          value={format}
          options={TABLE_FORMATS}
          onChange={setFormat}
        />
        <button type="button" onClick={() => exportBoxes().catch(showError)}>
          <Icon name="download" />
          Export
        </button>
      </div>
    </details>
  );
}

async function importTables(files: File[], openRecording?: string): Promise<void> {
  const imports: TableImport[] = [];
  for (const file of files) {
    // Of several tables that name no recording, not all can be of the open one.
    const outcome = await importTable(file, files.length === 1 ? openRecording : undefined);
    recordCreation(outcome.box_ids);
    imports.push(outcome);
  }
  const addedCount = imports.flatMap((outcome) => outcome.box_ids).length;
  const duplicateCount = imports.reduce((sum, outcome) => sum + outcome.duplicate_count, 0);
  const unmatched = imports.flatMap((outcome) => outcome.unmatched_files);
  let summary = `Boxes imported: ${formatCount(addedCount)}.`;
  if (duplicateCount) summary += ` Already present: ${formatCount(duplicateCount)}.`;
  if (!unmatched.length) return showNotice(summary);
  const examples = unmatched.slice(0, 3).join(", ");
  showError(
    `${summary} Left out: those of ${formatCount(unmatched.length, "file")} not among the recordings, such as ${examples}.`,
  );
}

async function importTable(
  file: File,
  recording?: string,
  label_column?: string,
): Promise<TableImport> {
  checkUploadSize(file);
  const query = { name: file.name, recording, label_column };
  try {
    return await sendEdit("boxes/import", { method: "POST", query, body: file });
  } catch (error) {
    const isAmbiguous = error instanceof ApiError && error.parameters.includes("label_column");
    const title = isAmbiguous && prompt(`${error.message}\n\nWhich column holds the labels?`);
    if (!title) throw error;
    return importTable(file, recording, title);
  }
}
