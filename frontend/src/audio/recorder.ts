/** Records the microphone, without the processing that browsers apply for speech. */

const EXTENSIONS: Record<string, string> = { ogg: "ogg", mp4: "m4a", webm: "webm" };

export type StopRecording = () => Promise<File>;

export async function startRecording(): Promise<StopRecording> {
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const stream = await navigator.mediaDevices.getUserMedia({ audio });
  const recorder = new MediaRecorder(stream, { audioBitsPerSecond: 256_000 });
  const content = new Promise<Blob>((resolve) => {
    recorder.addEventListener("dataavailable", (event) => resolve(event.data));
  });
  recorder.start();
  return async () => {
    recorder.stop();
    const blob = await content;
    for (const track of stream.getTracks()) track.stop();
    const container = blob.type.split(/[/;]/)[1] ?? "";
    return new File([blob], `Microphone.${EXTENSIONS[container] ?? "webm"}`);
  };
}
