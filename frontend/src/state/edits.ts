/** Sends edits to the server as they are made, in order. */

import { signal } from "@preact/signals";
import { fetchJson, getMessage, type RequestOptions } from "../api/client";
import { showError } from "./notices";

export const pendingEditCount = signal(0);
export const hasFailedEdit = signal(false);

/** Whether a request has failed since the last poll, so that what is shown may be wrong. */
export const needsReload = signal(false);

/** Increases whenever the server's data may have changed, which reloads what is shown. */
export const dataVersion = signal(0);

let queue: Promise<unknown> = Promise.resolve();

export function sendEdit<Value>(path: string, options: RequestOptions): Promise<Value> {
  pendingEditCount.value++;
  const result = queue.then(() => fetchJson<Value>(path, options));
  queue = result.catch(() => {}).then(finishEdit);
  return result;
}

/** Like `sendEdit`, but shows a failure, and returns whether the edit was saved. */
export async function saveEdit(path: string, options: RequestOptions): Promise<boolean> {
  try {
    await sendEdit(path, options);
    hasFailedEdit.value = false;
  } catch (error) {
    hasFailedEdit.value = needsReload.value = true;
    showError(`Not saved. ${getMessage(error)}`);
  }
  return !hasFailedEdit.value;
}

export async function waitForEdits(): Promise<void> {
  await queue;
}

function finishEdit(): void {
  if (--pendingEditCount.value === 0) dataVersion.value++;
}

addEventListener("beforeunload", (event) => {
  if (pendingEditCount.value) event.preventDefault();
});
