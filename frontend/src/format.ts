/** Formats quantities for display. */

export function formatCount(count: number, noun = ""): string {
  const number = Math.round(count).toLocaleString("en");
  return noun ? `${number} ${noun}${count === 1 ? "" : "s"}` : number;
}

export function formatPercent(fraction: number): string {
  return `${Math.round(100 * fraction)}%`;
}

/** Formats a position in a recording as m:ss or h:mm:ss, with `decimalCount` more digits. */
export function formatTime(seconds: number, decimalCount = 0): string {
  const [whole = "0", fraction] = seconds.toFixed(decimalCount).split(".");
  const total = Number(whole);
  const pad = (value: number) => String(Math.floor(value) % 60).padStart(2, "0");
  const prefix =
    total < 3600 ? Math.floor(total / 60) : `${Math.floor(total / 3600)}:${pad(total / 60)}`;
  return `${prefix}:${pad(total)}${fraction ? `.${fraction}` : ""}`;
}

export function formatDuration(seconds: number): string {
  const round = (value: number) => Number(value.toPrecision(3)).toLocaleString("en");
  if (seconds < 1) return `${round(1000 * seconds)} ms`;
  if (seconds < 120) return `${round(seconds)} s`;
  return seconds < 7200 ? `${round(seconds / 60)} min` : `${round(seconds / 3600)} h`;
}

export function formatFrequency(hertz: number): string {
  return hertz < 1000 ? `${Math.round(hertz)} Hz` : `${Number((hertz / 1000).toFixed(2))} kHz`;
}

/** Formats an ISO 8601 time as the recorder's clock showed it, whatever the browser's zone. */
export function formatStartTime(time: string): string {
  return time.slice(0, 16).replace("T", " ");
}
