/** Plays one time range at a time, in chunks that the server slows down and normalises. */

import { signal } from "@preact/signals";
import { sendRequest } from "../api/client";
import { showError } from "../state/notices";

const CHUNK_SECONDS = 30;
const MAX_AUDIBLE_HERTZ = 24_000;
const ULTRASOUND_SLOWDOWN = 10;

export interface Excerpt {
  /** Names the component that shows the playhead. */
  owner: string;
  recording: string;
  start: number;
  end: number;
  slowdown: number;
}

export const playhead = signal<{ owner: string; time: number } | null>(null);

let playback = new AbortController();

/** Returns the slowdown that makes frequencies up to `high` audible. */
export function chooseSlowdown(high: number): number {
  return high > 2 * MAX_AUDIBLE_HERTZ ? ULTRASOUND_SLOWDOWN : 1;
}

export function stopPlayback(): void {
  playback.abort();
  playhead.value = null;
}

export function togglePlayback(excerpt: Excerpt): void {
  if (playhead.value?.owner === excerpt.owner) stopPlayback();
  else void playExcerpt(excerpt);
}

export async function playExcerpt(excerpt: Excerpt): Promise<void> {
  playback.abort();
  playback = new AbortController();
  const { signal } = playback;
  playhead.value = { owner: excerpt.owner, time: excerpt.start };
  const step = CHUNK_SECONDS / excerpt.slowdown;
  try {
    for (let start = excerpt.start; start < excerpt.end && !signal.aborted; start += step) {
      await playChunk({ ...excerpt, start, end: Math.min(excerpt.end, start + step) }, signal);
    }
  } catch (error) {
    if (!signal.aborted) showError(error);
  }
  if (!signal.aborted) stopPlayback();
}

async function playChunk({ owner, ...query }: Excerpt, signal: AbortSignal): Promise<void> {
  const content = await (await sendRequest("audio", { query })).blob();
  if (signal.aborted) return;
  const audio = new Audio(URL.createObjectURL(content));
  signal.addEventListener("abort", () => audio.pause());
  const timer = setInterval(() => {
    const time = query.start + audio.currentTime / query.slowdown;
    if (!signal.aborted) playhead.value = { owner, time };
  }, 30);
  try {
    await audio.play();
    await new Promise((resolve) => audio.addEventListener("pause", resolve)); // also at its end
  } finally {
    clearInterval(timer);
    URL.revokeObjectURL(audio.src);
  }
}
