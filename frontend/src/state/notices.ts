/** The message at the bottom of the window. An error stays until it is dismissed. */

import { signal } from "@preact/signals";
import { getMessage } from "../api/client";

const NOTICE_MILLISECONDS = 6000;

export const notice = signal<{ text: string; isError: boolean } | null>(null);

export function showNotice(text: string): void {
  const shown = { text, isError: false };
  notice.value = shown;
  setTimeout(() => {
    if (notice.value === shown) notice.value = null;
  }, NOTICE_MILLISECONDS);
}

export function showError(error: unknown): void {
  notice.value = { text: getMessage(error), isError: true };
}
