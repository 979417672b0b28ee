import { useEffect, useState } from "preact/hooks";
import type { Recording } from "../api/types";
import { clamp, type Viewport } from "../spectrogram/viewport";

const MIN_SAMPLE_COUNT = 256;
const MAX_SAMPLE_COUNT = 2 ** 24;
const INITIAL_SAMPLE_COUNT = 600_000;
const MAX_INITIAL_SECONDS = 15;
const FOCUS_FACTOR = 8; // the view's length over that of the interval that a link names

/** Each recording's last view, for coming back from another screen. */
const lastViews = new Map<string, Viewport>();

export type ViewportControls = ReturnType<typeof useViewport>;

/** The visible part of a recording, and the ways to move it, which keep it within the recording. */
export function useViewport({ id, seconds, sample_rate }: Recording, focus?: [number, number]) {
  const nyquist = sample_rate / 2;

  function placeWindow(anchor: number, anchorFraction: number, requestedSpan: number) {
    const maxSpan = Math.min(seconds, MAX_SAMPLE_COUNT / sample_rate);
    const span = Math.min(maxSpan, Math.max(requestedSpan, MIN_SAMPLE_COUNT / sample_rate));
    const start = clamp(anchor - anchorFraction * span, 0, seconds - span);
    return { start, end: start + span };
  }

  const [view, setView] = useState<Viewport>(() => {
    const span = Math.min(MAX_INITIAL_SECONDS, INITIAL_SAMPLE_COUNT / sample_rate);
    const initial = lastViews.get(id) ?? { ...placeWindow(0, 0, span), low: 0, high: nyquist };
    if (!focus) return initial;
    const [start, end] = focus;
    return { ...initial, ...placeWindow((start + end) / 2, 0.5, FOCUS_FACTOR * (end - start)) };
  });
  useEffect(() => void lastViews.set(id, view), [view]);

  function updateWindow(getAnchor: (old: Viewport) => number, anchorFraction: number, factor = 1) {
    setView((old) => ({
      ...old,
      ...placeWindow(getAnchor(old), anchorFraction, (old.end - old.start) * factor),
    }));
  }

  return {
    view,
    centerOn: (time: number) => updateWindow(() => time, 0.5),
    /** Moves by a fraction of the visible time. */
    pan: (fraction: number) => updateWindow((old) => old.start, -fraction),
    /** Multiplies the visible time by `factor`, around a fraction of the width. */
    zoom: (factor: number, fraction = 0.5) =>
      updateWindow((old) => old.start + fraction * (old.end - old.start), fraction, factor),
    setBand(low: number, high: number): void {
      const band = { low: Math.max(0, low), high: Math.min(high, nyquist) };
      if (band.low < band.high) setView((old) => ({ ...old, ...band }));
    },
  };
}
