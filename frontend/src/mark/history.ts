/** This tab's undo and redo stacks of box edits, which survive a reload. */

import { effect, signal } from "@preact/signals";
import type { Box } from "../api/types";
import { saveEdit } from "../state/edits";

const MAX_STEP_COUNT = 200;
const STORAGE_KEY = "box history";

/** An edit of some fields of the boxes `ids`. Creating a box changes `is_deleted` to false. */
export interface Step {
  ids: string[];
  before: Partial<Box>;
  after: Partial<Box>;
}

export const boxHistory = signal<{ done: Step[]; undone: Step[] }>(
  JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? '{"done": [], "undone": []}'),
);

effect(() => {
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(boxHistory.value));
  } catch {
    sessionStorage.removeItem(STORAGE_KEY); // a large import can exceed the quota
  }
});

export function recordStep(step: Step): void {
  boxHistory.value = { done: [...boxHistory.value.done, step].slice(-MAX_STEP_COUNT), undone: [] };
}

export function recordCreation(ids: string[]): void {
  if (ids.length) recordStep({ ids, before: { is_deleted: true }, after: { is_deleted: false } });
}

export function undoStep(): void {
  const { done, undone } = boxHistory.value;
  const step = done.at(-1);
  if (!step) return;
  boxHistory.value = { done: done.slice(0, -1), undone: [...undone, step] };
  saveChanges(step.ids, step.before);
}

export function redoStep(): void {
  const { done, undone } = boxHistory.value;
  const step = undone.at(-1);
  if (!step) return;
  boxHistory.value = { done: [...done, step], undone: undone.slice(0, -1) };
  saveChanges(step.ids, step.after);
}

export function saveChanges(ids: string[], changes: Partial<Box>): void {
  void saveEdit("boxes", { method: "PATCH", body: { ids, changes } });
}
