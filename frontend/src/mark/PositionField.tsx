import { useRef } from "preact/hooks";
import { useHotkeys } from "../state/hooks";

/** Jumps to a time that is entered as seconds, m:ss or h:mm:ss. */
export function PositionField({ onJump }: { onJump: (time: number) => void }) {
  const inputRef = useRef<HTMLInputElement>(null);
  useHotkeys({ g: () => inputRef.current?.focus() });

  function submit(event: SubmitEvent): void {
    event.preventDefault();
    const input = inputRef.current;
    if (!input) return;
    onJump(input.value.split(":").reduce((total, part) => 60 * total + Number(part), 0));
    input.value = "";
    input.blur();
  }

  return (
    <form onSubmit={submit}>
      <input
        ref={inputRef}
        class="position"
        aria-label="Go to time"
        placeholder="Go to 1:30"
        title="Seconds, m:ss or h:mm:ss"
        pattern="(\d+:){0,2}\d+(\.\d+)?"
        required
      />
    </form>
  );
}
