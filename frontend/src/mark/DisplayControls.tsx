import { signal } from "@preact/signals";
import { IconButton, NumberField } from "../components/controls";
import type { Tone } from "../spectrogram/tiles";
import type { ViewportControls } from "./useViewport";

export const ZOOM_FACTOR = 1.6;
export const tone = signal<Tone>({ brightness: 0, contrast: 0 });

export function DisplayControls({
  viewport: { view, zoom, setBand },
}: {
  viewport: ViewportControls;
}) {
  return (
    <>
      <IconButton icon="minus" label="Zoom out" hotkey="−" onClick={() => zoom(ZOOM_FACTOR)} />
      <IconButton icon="plus" label="Zoom in" hotkey="+" onClick={() => zoom(1 / ZOOM_FACTOR)} />
      <span class="field">
        <NumberField
          label="Lowest frequency in kHz"
          value={view.low}
          scale={1000}
          onChange={(low) => setBand(low, view.high)}
        />
        –
        <NumberField
          label="Highest frequency in kHz"
          value={view.high}
          scale={1000}
          onChange={(high) => setBand(view.low, high)}
        />
        kHz
      </span>
      <ToneSlider label="Brightness" field="brightness" />
      <ToneSlider label="Contrast" field="contrast" />
    </>
  );
}

function ToneSlider({ label, field }: { label: string; field: keyof Tone }) {
  const setValue = (value: number) => (tone.value = { ...tone.value, [field]: value });
  return (
    <label class="field">
      {label}
      <input
        type="range"
        min="-1"
        max="1"
        step="0.05"
        value={tone.value[field]}
        onInput={(event) => setValue(event.currentTarget.valueAsNumber)}
      />
    </label>
  );
}
