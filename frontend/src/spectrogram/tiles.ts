/**
 * A pyramid of spectrogram tiles. While a tile loads, the cached ones of other scales stand in for
 * it, so that zooming and scrolling never wait for the server.
 */

import { getMessage } from "../api/client";
import type { Recording } from "../api/types";
import { type LevelImage, type LevelRange, loadLevels, measureRange, paintLevels } from "./image";
import { getFrequencyFraction, getTimeFraction, type Viewport } from "./viewport";

const TILE_WIDTH = 384;
const TILE_HEIGHT = 400;
const MAX_TILE_COUNT = 80;
const MAX_REQUEST_COUNT = 3;

interface Tile {
  view: Viewport;
  image?: LevelImage;
  error?: string;
  canvas?: HTMLCanvasElement;
  paintedRange?: string;
}

/** Both are from -1 to 1, where 0 is the range that was measured. */
export interface Tone {
  brightness: number;
  contrast: number;
}

export class TileCache {
  #tiles = new Map<string, Tile>();
  #requestCount = 0;
  #range?: LevelRange;

  constructor(
    private recording: Recording,
    private onLoad: () => void,
  ) {}

  /** Draws what is cached, requests what is missing, and returns the state of the visible tiles. */
  draw(canvas: HTMLCanvasElement, view: Viewport, tone: Tone) {
    const needed = this.#listTileViews(view, canvas.clientWidth).map((v) => this.#getTile(v));
    const isComplete = needed.every((tile) => tile?.image);
    const substitutes = isComplete ? [] : [...this.#tiles.values()];
    canvas.getContext("2d")?.clearRect(0, 0, canvas.width, canvas.height);
    for (const tile of [...substitutes, ...needed]) {
      if (tile && tile.view.start < view.end && view.start < tile.view.end) {
        this.#drawTile(canvas, view, tile, tone);
      }
    }
    return { isComplete, error: needed.find((tile) => tile?.error)?.error };
  }

  #listTileViews(view: Viewport, width: number): Viewport[] {
    const seconds = 2 ** Math.round(Math.log2(((view.end - view.start) * TILE_WIDTH) / width));
    const first = Math.floor(view.start / seconds);
    const stop = Math.ceil(Math.min(view.end, this.recording.seconds) / seconds);
    return Array.from({ length: stop - first }, (_, index) => ({
      ...view,
      start: (first + index) * seconds,
      end: (first + index + 1) * seconds,
    }));
  }

  /** Returns nothing while too many requests are in flight. Each response causes another draw. */
  #getTile(view: Viewport): Tile | undefined {
    const key = JSON.stringify(view);
    const tile = this.#tiles.get(key) ?? this.#requestTile(view);
    if (!tile) return undefined;
    this.#tiles.delete(key); // the map is ordered by last use
    this.#tiles.set(key, tile);
    const [oldestKey] = this.#tiles.keys();
    if (oldestKey && this.#tiles.size > MAX_TILE_COUNT) this.#tiles.delete(oldestKey);
    return tile;
  }

  #requestTile(view: Viewport): Tile | undefined {
    if (this.#requestCount >= MAX_REQUEST_COUNT) return undefined;
    const tile: Tile = { view };
    this.#requestCount++;
    void this.#loadTile(tile);
    return tile;
  }

  async #loadTile(tile: Tile): Promise<void> {
    try {
      tile.image = await loadLevels(this.recording.id, tile.view, TILE_WIDTH, TILE_HEIGHT);
      this.#widenRange(measureRange(tile.image));
    } catch (error) {
      tile.error = getMessage(error);
    }
    this.#requestCount--;
    this.onLoad();
  }

  /** The floor stays, so that the background keeps its colour. Louder tiles raise the ceiling. */
  #widenRange(range: LevelRange | undefined): void {
    if (!range) return;
    const { floor, ceiling } = this.#range ?? range;
    this.#range = { floor, ceiling: Math.max(ceiling, Math.min(range.ceiling, floor + 80)) };
  }

  #drawTile(target: HTMLCanvasElement, view: Viewport, tile: Tile, tone: Tone): void {
    if (!tile.image || !this.#range) return;
    const floor = this.#range.floor - 40 * tone.brightness;
    const ceiling = floor + (this.#range.ceiling - this.#range.floor) / 3 ** tone.contrast;
    tile.canvas ??= document.createElement("canvas");
    if (tile.paintedRange !== `${floor} ${ceiling}`) {
      paintLevels(tile.canvas, tile.image, { floor, ceiling });
      tile.paintedRange = `${floor} ${ceiling}`;
    }
    const getX = (time: number) => Math.round(target.width * getTimeFraction(view, time));
    const getY = (hertz: number) => target.height * getFrequencyFraction(view, hertz);
    const [x, y] = [getX(tile.view.start), getY(tile.view.high)];
    const [width, height] = [getX(tile.view.end) - x, getY(tile.view.low) - y];
    target.getContext("2d")?.drawImage(tile.canvas, x, y, width, height);
  }
}
