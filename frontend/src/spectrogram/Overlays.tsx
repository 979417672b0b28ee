/** What is drawn over and beside a spectrogram. */

import { playhead } from "../audio/player";
import { formatFrequency, formatTime } from "../format";
import {
  chooseTicks,
  getFrequencyFraction,
  getTimeFraction,
  toPercent,
  type Viewport,
} from "./viewport";

interface AxisProps {
  view: Viewport;
  tickCount: number;
}

export function TimeAxis({ view, tickCount }: AxisProps) {
  const { step, values } = chooseTicks(view.start, view.end, tickCount, true);
  const decimalCount = Math.max(0, Math.ceil(-Math.log10(step) - 1e-9));
  return (
    <div class="axis time-axis" aria-hidden="true">
      {values.map((time) => (
        <span key={time} style={{ left: toPercent(getTimeFraction(view, time)) }}>
          {formatTime(time, decimalCount)}
        </span>
      ))}
    </div>
  );
}

export function FrequencyAxis({ view, tickCount }: AxisProps) {
  const isInside = (hertz: number) => Math.abs(getFrequencyFraction(view, hertz) - 0.5) < 0.46;
  const values = chooseTicks(view.low, view.high, tickCount).values.filter(isInside);
  return (
    <div class="axis frequency-axis" aria-hidden="true">
      {values.map((hertz) => (
        <span key={hertz} style={{ top: toPercent(getFrequencyFraction(view, hertz)) }}>
          {formatFrequency(hertz)}
        </span>
      ))}
    </div>
  );
}

export function Playhead({ view, owner }: { view: Viewport; owner: string }) {
  if (playhead.value?.owner !== owner) return null;
  const left = toPercent(getTimeFraction(view, playhead.value.time));
  return <div class="playhead" style={{ left }} />;
}
