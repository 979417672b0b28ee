import { EmptyState, Placeholder } from "../components/feedback";
import { ExampleUpload } from "../mark/ExampleUpload";
import { RecordingList } from "../mark/RecordingList";
import { TableTransfer } from "../mark/TableTransfer";
import { Viewer } from "../mark/Viewer";
import { useAsync } from "../state/hooks";
import { route } from "../state/route";
import { listing, loadRecording, overview } from "../state/session";

let lastRecordingId: string | undefined;

export function MarkScreen() {
  const entries = listing.value?.recordings ?? [];
  const { parameters } = route.value;
  const id = parameters.get("recording") ?? lastRecordingId ?? entries[0]?.id;
  const [start, end] = [Number(parameters.get("start")), Number(parameters.get("end"))];
  lastRecordingId = id;
  return (
    <main class="mark">
      <aside>
        <RecordingList entries={entries} currentId={id} />
        <ExampleUpload />
        <TableTransfer openRecording={id} />
      </aside>
      {id ? (
        <RecordingLoader
          key={`${id} ${start} ${end}`}
          id={id}
          focus={start < end ? [start, end] : undefined}
        />
      ) : (
        <EmptyState title="There are no recordings here">
          <p>Copy audio files into {overview.value?.root}, with one directory per site.</p>
        </EmptyState>
      )}
    </main>
  );
}

function RecordingLoader({ id, focus }: { id: string; focus?: [number, number] }) {
  const { data: recording, error } = useAsync(id, () => loadRecording(id));
  if (recording) return <Viewer recording={recording} focus={focus} />;
  return (
    <section class="viewer">
      <Placeholder error={error} />
    </section>
  );
}
