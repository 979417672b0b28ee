/** The server's state that every screen shows. Polling keeps it current, also across tabs. */

import { batch, computed, effect, signal } from "@preact/signals";
import { fetchJson, getMessage, type RequestOptions, sendRequest } from "../api/client";
import type { JobKind, Listing, Overview, Recording, Status } from "../api/types";
import { dataVersion, needsReload, waitForEdits } from "./edits";
import { showError } from "./notices";

const IDLE_POLL_MILLISECONDS = 1500;
const BUSY_POLL_MILLISECONDS = 100;

export const status = signal<Status>({ revision: "", jobs: {} });
export const overview = signal<Overview | null>(null);
export const listing = signal<Listing | null>(null);
export const connectionError = signal("");
export const classNames = computed(() => overview.value?.classes.map(({ label }) => label) ?? []);

const recordingCache = new Map<string, Promise<Recording>>();
let pollTimer = 0;

export function startSession(): void {
  effect(() => {
    if (dataVersion.value) void loadOverview(dataVersion.value);
  });
  addEventListener("focus", loadListing);
  void pollStatus();
}

export async function loadListing(): Promise<void> {
  recordingCache.clear();
  listing.value = await fetchJson<Listing>("recordings").catch(() => listing.value);
}

export function loadRecording(id: string): Promise<Recording> {
  const recording = recordingCache.get(id) ?? fetchJson("recording", { query: { recording: id } });
  recordingCache.set(id, recording);
  recording.catch(() => recordingCache.delete(id));
  return recording;
}

export function isJobActive(kind: JobKind): boolean {
  const state = status.value.jobs[kind]?.state;
  return state === "running" || state === "cancelling";
}

/** Starts a job once the earlier edits are saved, so that it learns from them. */
export async function startJob(path: string, options: RequestOptions = {}): Promise<void> {
  await waitForEdits();
  await sendRequest(path, { method: "POST", ...options }).catch(showError);
  await pollStatus();
}

export function cancelJob(kind: JobKind): void {
  sendRequest(`jobs/${kind}`, { method: "DELETE" }).catch(showError);
}

async function loadOverview(version: number): Promise<void> {
  const loaded = await fetchJson<Overview>("overview").catch(() => overview.peek());
  if (version === dataVersion.peek()) overview.value = loaded;
}

async function pollStatus(): Promise<void> {
  try {
    const latest = await fetchJson<Status>("status");
    const hasChanged = latest.revision !== status.value.revision || needsReload.value;
    if (!listing.value) await loadListing();
    if (hasChanged) await loadOverview(dataVersion.value); // a job then ends with its new page
    batch(() => {
      if (hasChanged) dataVersion.value++;
      if (JSON.stringify(latest) !== JSON.stringify(status.value)) status.value = latest;
      needsReload.value = false;
      connectionError.value = "";
    });
  } catch (error) {
    needsReload.value = true;
    connectionError.value = getMessage(error);
  }
  const isBusy = (Object.keys(status.value.jobs) as JobKind[]).some(isJobActive);
  clearTimeout(pollTimer);
  pollTimer = setTimeout(pollStatus, isBusy ? BUSY_POLL_MILLISECONDS : IDLE_POLL_MILLISECONDS);
}
