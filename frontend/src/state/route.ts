/** The current screen and its parameters, which the address's fragment holds. */

import { signal } from "@preact/signals";
import { encodeQuery, type Query } from "../api/client";
import type { Region } from "../api/types";

export type Screen = "start" | "mark" | "find" | "review" | "detect" | "check" | "export";

export const route = signal(parseRoute());

export function getLink(screen: Screen, query: Query = {}): string {
  return `#${screen}${encodeQuery(query)}`;
}

export function getRegionLink({ recording, start, end }: Region): string {
  return getLink("mark", { recording, start, end });
}

export function navigateTo(screen: Screen, query: Query = {}): void {
  location.hash = getLink(screen, query);
}

function parseRoute() {
  const [screen, query] = location.hash.slice(1).split("?");
  return { screen: screen || "start", parameters: new URLSearchParams(query) };
}

addEventListener("hashchange", () => {
  route.value = parseRoute();
});
