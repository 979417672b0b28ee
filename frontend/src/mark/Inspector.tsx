import { useLayoutEffect, useRef } from "preact/hooks";
import type { Box } from "../api/types";
import { findSimilar } from "../cards/search";
import { IconButton, NumberField } from "../components/controls";
import { Icon } from "../components/Icon";
import { useHotkeys } from "../state/hooks";
import { UNCERTAIN_LABEL } from "./useBoxes";

interface Props {
  box: Box;
  onChange: (changes: Partial<Box>) => void;
}

/** The selected box's fields and actions. A box that has no class yet asks for one. */
export function Inspector({ box, onChange }: Props) {
  const labelRef = useRef<HTMLInputElement>(null);
  const shownLabel = box.label === UNCERTAIN_LABEL ? "" : box.label;
  const deleteBox = () => onChange({ is_deleted: true });

  useLayoutEffect(() => {
    if (labelRef.current) labelRef.current.value = shownLabel;
  }, [shownLabel]);
  useLayoutEffect(() => {
    if (!shownLabel) labelRef.current?.focus();
  }, []);
  useHotkeys({
    l: () => labelRef.current?.select(),
    f: () => findSimilar(box),
    delete: deleteBox,
    backspace: deleteBox,
  });

  return (
    <div class="toolbar inspector">
      <input
        ref={labelRef}
        list="class-names"
        aria-label="Label"
        placeholder="Name this sound, then Enter"
        maxLength={200}
        onChange={(event) =>
          onChange({ label: event.currentTarget.value.trim() || UNCERTAIN_LABEL })
        }
        onKeyDown={(event) => ["Enter", "Escape"].includes(event.key) && event.currentTarget.blur()}
      />
      <span class="field">
        <NumberField
          label="Start in seconds"
          value={box.start}
          onChange={(start) => onChange({ start })}
        />
        –
        <NumberField label="End in seconds" value={box.end} onChange={(end) => onChange({ end })} />
        s
      </span>
      <span class="field">
        <NumberField
          label="Low bound in kHz"
          value={box.low}
          scale={1000}
          onChange={(low) => onChange({ low })}
        />
        –
        <NumberField
          label="High bound in kHz"
          value={box.high}
          scale={1000}
          onChange={(high) => onChange({ high })}
        />
        kHz
      </span>
      <IconButton icon="trash" label="Delete box" hotkey="Delete" onClick={deleteBox} />
      <span class="spacer" />
      <button type="button" class="primary" onClick={() => findSimilar(box)}>
        <Icon name="search" />
        Find more like this
      </button>
    </div>
  );
}
