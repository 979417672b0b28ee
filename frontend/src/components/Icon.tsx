const PATHS = {
  play: "M7 4.5v15l12-7.5z",
  stop: "M6 6h12v12H6z",
  accept: "M4 12.5l5 5L20 6.5",
  reject: "M6 6l12 12M18 6L6 18",
  unsure: "M8 8.5a4 4 0 1 1 6 3.5c-1.5.8-2 1.5-2 3M12 19.5v.01",
  label: "M3 4h9l9 9-8 8-10-9zM8 9v.01",
  search: "M16 16l5 5M4 11a7 7 0 1 0 14 0 7 7 0 0 0-14 0",
  undo: "M9 4L4 9l5 5M4 9h10a6 6 0 0 1 0 12h-3",
  redo: "M15 4l5 5-5 5M20 9H10a6 6 0 0 0 0 12h3",
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  upload: "M12 16V5M7 9l5-5 5 5M5 20h14",
  microphone: "M9 6a3 3 0 0 1 6 0v5a3 3 0 0 1-6 0zM5 11a7 7 0 0 0 14 0M12 18v3",
  previous: "M15 5l-7 7 7 7",
  next: "M9 5l7 7-7 7",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`icon ${name}-icon`} viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
