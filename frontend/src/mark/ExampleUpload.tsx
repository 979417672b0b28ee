import { useEffect, useState } from "preact/hooks";
import { getMessage } from "../api/client";
import { type StopRecording, startRecording } from "../audio/recorder";
import { FileButton } from "../components/controls";
import { Icon } from "../components/Icon";
import { formatCount } from "../format";
import { sendEdit } from "../state/edits";
import { showError, showNotice } from "../state/notices";
import { navigateTo } from "../state/route";
import { loadListing, overview } from "../state/session";

const getMaxMegabytes = () => (overview.value?.max_upload_bytes ?? 0) / 1e6;

export function checkUploadSize({ name, size }: File): void {
  if (size / 1e6 > getMaxMegabytes()) throw new Error(`${name} exceeds ${getMaxMegabytes()} MB.`);
}

/** Adds examples from files or from the microphone. They are not searched as recordings. */
export function ExampleUpload() {
  const [label, setLabel] = useState("");
  const [stopRecording, setStopRecording] = useState<StopRecording>();
  useEffect(() => () => void stopRecording?.(), [stopRecording]);

  async function toggleRecording(): Promise<void> {
    if (stopRecording) {
      const file = await stopRecording();
      setStopRecording(undefined);
      return uploadFiles([file], label);
    }
    const stop = await startRecording().catch((error) => {
      throw new Error(`The microphone cannot be used: ${getMessage(error)}`);
    });
    setStopRecording(() => stop);
  }

  return (
    <details>
      <summary>Upload or record examples</summary>
      <input
        list="class-names"
        aria-label="Label of the examples"
        placeholder="Label (optional)"
        onInput={(event) => setLabel(event.currentTarget.value.trim())}
      />
      <div class="field">
        <FileButton
          accept="audio/*,video/*"
          onFiles={(files) => uploadFiles(files, label).catch(showError)}
        >
          Upload
        </FileButton>
        <button
          type="button"
          class={stopRecording && "recording"}
          onClick={() => toggleRecording().catch(showError)}
        >
          <Icon name={stopRecording ? "stop" : "microphone"} />
          {stopRecording ? "Finish" : "Record"}
        </button>
      </div>
      <p class="muted">
        With a label, a clip of up to a minute is an example as a whole. At most {getMaxMegabytes()}{" "}
        MB per file.
      </p>
    </details>
  );
}

async function uploadFiles(files: File[], label: string): Promise<void> {
  let recording: string | undefined;
  try {
    for (const file of files) {
      checkUploadSize(file);
      const query = { name: file.name, label };
      recording = await sendEdit<string>("uploads", { method: "POST", query, body: file });
    }
    showNotice(`Added ${formatCount(files.length, "file")}.`);
  } finally {
    await loadListing();
    if (recording) navigateTo("mark", { recording });
  }
}
