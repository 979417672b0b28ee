/** Small controls that several screens use. */

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { classNames } from "../state/session";
import { Icon, type IconName } from "./Icon";

const CLASS_COLORS = ["#4fe3c1", "#7cc4ff", "#ffe066", "#b6f07a", "#ff9fd0", "#d0b3ff", "#ffb27a"];

export const TABLE_FORMATS = {
  csv: "CSV",
  raven: "Raven",
  audacity: "Audacity",
  json: "JSON",
  dcase: "DCASE",
};

export function getClassColor(label: string): string {
  const index = classNames.value.findIndex((name) => name.toLowerCase() === label.toLowerCase());
  return CLASS_COLORS[index % CLASS_COLORS.length] ?? "#ffffff";
}

export function ClassName({ label }: { label: string }) {
  return (
    <span class="class-name" style={{ "--color": getClassColor(label) }}>
      {label}
    </span>
  );
}

interface IconButtonProps {
  icon: IconName;
  label: string;
  hotkey?: string;
  disabled?: boolean;
  isPressed?: boolean;
  tabIndex?: number;
  onClick: () => void;
}

export function IconButton({ icon, label, hotkey, isPressed, ...attributes }: IconButtonProps) {
  const title = hotkey ? `${label} (${hotkey})` : label;
  return (
    <button
      type="button"
      class={`icon-button ${icon}`}
      title={title}
      aria-label={label}
      aria-pressed={isPressed}
      {...attributes}
    >
      <Icon name={icon} />
    </button>
  );
}

interface FileButtonProps {
  accept: string;
  onFiles: (files: File[]) => void;
  children: ComponentChildren;
}

export function FileButton({ accept, onFiles, children }: FileButtonProps) {
  function handleChange(input: HTMLInputElement): void {
    onFiles([...(input.files ?? [])]);
    input.value = "";
  }
  return (
    <label class="button">
      <Icon name="upload" />
      {children}
      <input
        type="file"
        class="visually-hidden"
        multiple
        accept={accept}
        onChange={(event) => handleChange(event.currentTarget)}
      />
    </label>
  );
}

interface SelectProps {
  label: string;
  value: string;
  options: Record<string, string>;
  onChange: (value: string) => void;
}

export function Select({ label, value, options, onChange }: SelectProps) {
  return (
    <select
      aria-label={label}
      value={value}
      onChange={(event) => onChange(event.currentTarget.value)}
    >
      {Object.entries(options).map(([key, text]) => (
        <option key={key} value={key}>
          {text}
        </option>
      ))}
    </select>
  );
}

interface NumberFieldProps {
  label: string;
  value: number | null;
  /** The value of one displayed unit. */
  scale?: number;
  onChange: (value: number) => void;
}

/** Reports a number once it has been entered, not at each keystroke. */
export function NumberField({ label, value, scale = 1, onChange }: NumberFieldProps) {
  const inputRef = useRef<HTMLInputElement>(null);
  const text = value === null ? "" : String(Number((value / scale).toFixed(3)));
  useLayoutEffect(() => {
    if (inputRef.current) inputRef.current.value = text;
  }, [text]);
  function handleChange(input: HTMLInputElement): void {
    const number = input.valueAsNumber;
    input.value = text; // stays if the number is refused
    if (Number.isFinite(number)) onChange(number * scale);
  }
  return (
    <input
      ref={inputRef}
      type="number"
      min="0"
      step="any"
      aria-label={label}
      onChange={(event) => handleChange(event.currentTarget)}
    />
  );
}

/** Lists pairs of keys and what they do. */
export function KeyHints({ hints }: { hints: [keys: string, action: string][] }) {
  return (
    <p class="key-hints">
      {hints.map(([keys, action]) => (
        <span key={keys}>
          {keys.split(" ").map((key) => (
            <kbd key={key}>{key}</kbd>
          ))}
          {action}
        </span>
      ))}
    </p>
  );
}
