/** Loads a spectrogram's levels, and colours them. Contrast therefore needs no request. */

import { sendRequest } from "../api/client";
import { clamp, type Viewport } from "./viewport";

type Color = [number, number, number];

const GRADIENT: Color[] = [
  [10, 10, 26],
  [40, 22, 82],
  [110, 33, 122],
  [186, 55, 112],
  [243, 110, 82],
  [253, 188, 110],
  [253, 250, 200],
];
const MIN_RANGE = 45; // levels, of which 1.6 are a decibel

export interface LevelImage {
  levels: Uint8Array;
  width: number;
  height: number;
}

/** The levels that get the darkest and the brightest colour. */
export interface LevelRange {
  floor: number;
  ceiling: number;
}

export async function loadLevels(
  recording: string,
  view: Viewport,
  width: number,
  height: number,
): Promise<LevelImage> {
  const query = { recording, ...view, width, height };
  const response = await sendRequest("spectrogram", { query });
  return { levels: new Uint8Array(await response.arrayBuffer()), width, height };
}

/** Puts the background near the floor. Level 0 is silence or padding, which does not count. */
export function measureRange({ levels }: LevelImage): LevelRange | undefined {
  const sorted = levels.filter((level, index) => level > 0 && index % 3 === 0).sort();
  const getQuantile = (fraction: number) => sorted[Math.floor(fraction * sorted.length)] ?? 0;
  if (!sorted.length) return undefined;
  const loudest = getQuantile(0.9995);
  const floor = Math.max(getQuantile(0.4) - 4, loudest - 110);
  return { floor, ceiling: Math.max(floor + MIN_RANGE, loudest) };
}

export function paintLevels(canvas: HTMLCanvasElement, image: LevelImage, range: LevelRange): void {
  const palette = createPalette(range);
  const pixels = new ImageData(image.width, image.height);
  const words = new Uint32Array(pixels.data.buffer);
  image.levels.forEach((level, index) => {
    words[index] = palette[level] as number;
  });
  canvas.width = image.width;
  canvas.height = image.height;
  canvas.getContext("2d")?.putImageData(pixels, 0, 0);
}

function createPalette({ floor, ceiling }: LevelRange): Uint32Array {
  const bytes = new Uint8ClampedArray(4 * 256).fill(255);
  for (let level = 0; level < 256; level++) {
    const position = clamp((level - floor) / (ceiling - floor), 0, 1) * (GRADIENT.length - 1);
    const [from, to] = [Math.floor, Math.ceil].map((round) => GRADIENT[round(position)]) as [
      Color,
      Color,
    ];
    const mixChannel = (value: number, i: number) =>
      value + (position % 1) * ((to[i] as number) - value);
    bytes.set(from.map(mixChannel), 4 * level);
  }
  return new Uint32Array(bytes.buffer);
}
