import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { fetchJson, getMessage, type Query } from "../api/client";
import { dataVersion, pendingEditCount } from "./edits";

interface Loaded<Value> {
  key?: string;
  data?: Value;
  error?: string;
}

/** Calls `load` for each `key`, and again for each `version`, during which the old data stays. */
export function useAsync<Value>(key: string, load: () => Promise<Value>, version = 0) {
  const [loaded, setLoaded] = useState<Loaded<Value>>({});
  const requestCount = useRef(0);
  useLayoutEffect(() => {
    const request = ++requestCount.current;
    const setIfCurrent = (outcome: Loaded<Value>) => {
      const isStale = request !== requestCount.current || (version && pendingEditCount.peek());
      if (!isStale)
        setLoaded((old) => ({ data: old.key === key ? old.data : undefined, key, ...outcome }));
    };
    load().then(
      (data) => setIfCurrent({ data }),
      (error) => setIfCurrent({ error: getMessage(error) }),
    );
  }, [key, version]);

  /** Shows an edit at once. The reload that follows the edit confirms or reverts it. */
  function updateData(update: (data: Value) => Value): void {
    requestCount.current++;
    setLoaded((old) => ({ ...old, data: old.data && update(old.data) }));
  }

  const { data, error } = loaded.key === key ? loaded : ({} as Loaded<Value>);
  return { data, error, updateData };
}

/** Loads JSON from the server, and reloads it after every change, also one in another tab. */
export function useResource<Value>(path: string, query: Query = {}) {
  const load = () => fetchJson<Value>(path, { query });
  return useAsync(JSON.stringify([path, query]), load, dataVersion.value);
}

/** Holding one of these must not decide a whole page, or start many jobs. */
const UNREPEATED_KEYS = [..."ynubf ", "Enter"];

export type Hotkeys = Record<string, (event: KeyboardEvent) => unknown>;

/** Binds keys such as "n", "arrowleft" and "ctrl+z", except where the focused control uses them. */
export function useHotkeys(hotkeys: Hotkeys): void {
  const current = useRef(hotkeys);
  current.current = hotkeys;
  useLayoutEffect(() => {
    function handleKey(event: KeyboardEvent): void {
      const modifier = event.ctrlKey || event.metaKey ? "ctrl+" : "";
      const action = current.current[modifier + event.key.toLowerCase()];
      // An action may render before the next listener runs, which must not act on the same press.
      if (action && !event.defaultPrevented && !event.altKey && !isUsedByTarget(event)) {
        event.preventDefault();
        if (!(event.repeat && UNREPEATED_KEYS.includes(event.key))) action(event);
      }
    }
    addEventListener("keydown", handleKey);
    return () => removeEventListener("keydown", handleKey);
  }, []);
}

function isUsedByTarget({ key, target }: KeyboardEvent): boolean {
  if (!(target instanceof Element)) return false;
  if (target.matches("[type=range], [type=radio]")) return key.startsWith("Arrow");
  if (target.matches("button, summary, [type=checkbox]")) return key === " " || key === "Enter";
  if (target.matches("a")) return key === "Enter";
  return target.matches("input, select");
}

/** Returns a ref for an element, and its size in CSS pixels. */
export function useSize<Target extends Element>() {
  const ref = useRef<Target>(null);
  const [size, setSize] = useState({ width: 0, height: 0 });
  useEffect(() => {
    const observer = new ResizeObserver(([entry]) => entry && setSize(entry.contentRect));
    if (ref.current) observer.observe(ref.current);
    return () => observer.disconnect();
  }, []);
  return [ref, size] as const;
}
