import { signal } from "@preact/signals";
import { useState } from "preact/hooks";
import type { Bounds, Box } from "../api/types";
import { saveEdit } from "../state/edits";
import { useResource } from "../state/hooks";
import { recordCreation, recordStep, saveChanges } from "./history";

export const UNCERTAIN_LABEL = "?";

/** The label that was last entered, which new boxes get. */
const lastLabel = signal(UNCERTAIN_LABEL);

export type BoxEditor = ReturnType<typeof useBoxes>;

/** A recording's boxes, the selected one, and the edits. Each edit is shown and saved at once. */
export function useBoxes(recording: string) {
  const { data, updateData } = useResource<Box[]>("boxes", { recording });
  const [selectedId, selectBox] = useState<string>();
  const boxes = data?.filter((box) => !box.is_deleted) ?? [];

  function addBox(bounds: Bounds): void {
    const id = crypto.randomUUID();
    const box = { id, recording, ...bounds, label: lastLabel.value, is_deleted: false };
    updateData((old) => [...old, box]);
    selectBox(id);
    recordCreation([id]);
    void saveEdit("boxes", { method: "POST", body: box });
  }

  function changeBox(box: Box, changes: Partial<Box>): void {
    const fields = Object.keys(changes) as (keyof Box)[];
    if (fields.every((field) => box[field] === changes[field])) return;
    if (changes.label) lastLabel.value = changes.label;
    updateData((old) =>
      old.map((other) => (other.id === box.id ? { ...other, ...changes } : other)),
    );
    const before = Object.fromEntries(fields.map((field) => [field, box[field]]));
    recordStep({ ids: [box.id], before, after: changes });
    saveChanges([box.id], changes);
  }

  return {
    boxes,
    selected: boxes.find(({ id }) => id === selectedId),
    selectBox,
    addBox,
    changeBox,
  };
}
