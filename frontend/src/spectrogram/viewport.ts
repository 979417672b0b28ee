/** The visible seconds and Hz, and the geometry within them. */

import type { Bounds } from "../api/types";

export interface Viewport {
  start: number;
  end: number;
  low: number;
  high: number;
}

export function clamp(value: number, min: number, max: number): number {
  return Math.max(min, Math.min(max, value));
}

export function getTimeFraction(view: Viewport, time: number): number {
  return (time - view.start) / (view.end - view.start);
}

/** Returns the distance from the top, where the highest frequency is. */
export function getFrequencyFraction(view: Viewport, hertz: number): number {
  return (view.high - hertz) / (view.high - view.low);
}

/** Returns the time and frequency under the pointer, within the element that shows `view`. */
export function locatePointer(view: Viewport, element: Element, event: MouseEvent) {
  const { left, top, width, height } = element.getBoundingClientRect();
  const x = clamp((event.clientX - left) / width, 0, 1);
  const y = clamp((event.clientY - top) / height, 0, 1);
  return {
    time: view.start + x * (view.end - view.start),
    hertz: view.high - y * (view.high - view.low),
  };
}

export function isVisible(view: Viewport, bounds: Bounds): boolean {
  return bounds.start < view.end && view.start < bounds.end;
}

export function toPercent(fraction: number): string {
  return `${100 * fraction}%`;
}

export function getBoundsStyle(view: Viewport, { start, end, low, high }: Bounds) {
  const left = getTimeFraction(view, start);
  const top = clamp(getFrequencyFraction(view, high ?? view.high), 0, 1);
  const bottom = clamp(getFrequencyFraction(view, low ?? 0), 0, 1);
  return {
    left: toPercent(left),
    width: toPercent(getTimeFraction(view, end) - left),
    top: toPercent(top),
    height: toPercent(bottom - top),
  };
}

/** Returns up to `maxCount` round values from `min` to `max`, and their spacing. */
export function chooseTicks(min: number, max: number, maxCount: number, isTime = false) {
  const minStep = (max - min) / Math.max(1, maxCount);
  const power = 10 ** Math.floor(Math.log10(minStep));
  const steps =
    isTime && minStep > 10 ? [15, 30, 60, 120, 300] : [1, 2, 5, 10].map((m) => m * power);
  const step = steps.find((candidate) => candidate >= minStep) ?? 600;
  const first = Math.ceil(min / step);
  const length = Math.floor(max / step) - first + 1;
  return { step, values: Array.from({ length }, (_, index) => (first + index) * step) };
}

/** Calls `onMove` until the pointer is released, and then `onEnd`, if it moved more than a click. */
export function trackDrag(
  down: PointerEvent,
  onMove: (event: PointerEvent) => void,
  onEnd: (event: PointerEvent) => void = () => {},
): void {
  const listeners = new AbortController();
  let hasMoved = false;
  const handleMove = (event: PointerEvent) => {
    hasMoved ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > 4;
    if (hasMoved) onMove(event);
  };
  const handleEnd = (event: PointerEvent) => {
    listeners.abort();
    if (hasMoved) onEnd(event);
  };
  addEventListener("pointermove", handleMove, { signal: listeners.signal });
  addEventListener("pointerup", handleEnd, { signal: listeners.signal });
  addEventListener("pointercancel", handleEnd, { signal: listeners.signal });
}
