import type { ComponentType } from "preact";
import { IconButton } from "./components/controls";
import { Placeholder } from "./components/feedback";
import { formatPercent } from "./format";
import { CheckScreen } from "./screens/CheckScreen";
import { DetectScreen } from "./screens/DetectScreen";
import { ExportScreen } from "./screens/ExportScreen";
import { FindScreen } from "./screens/FindScreen";
import { MarkScreen } from "./screens/MarkScreen";
import { ReviewScreen } from "./screens/ReviewScreen";
import { StartScreen } from "./screens/StartScreen";
import { STEPS } from "./screens/steps";
import { hasFailedEdit, pendingEditCount } from "./state/edits";
import { notice } from "./state/notices";
import { getLink, route, type Screen } from "./state/route";
import {
  classNames,
  connectionError,
  isJobActive,
  listing,
  overview,
  status,
} from "./state/session";

const SCREENS: Record<Screen, ComponentType> = {
  start: StartScreen,
  mark: MarkScreen,
  find: FindScreen,
  review: ReviewScreen,
  detect: DetectScreen,
  check: CheckScreen,
  export: ExportScreen,
};

export function App() {
  const CurrentScreen = SCREENS[route.value.screen as Screen] ?? StartScreen;
  const isReady = overview.value && listing.value;
  return (
    <>
      <Header />
      {connectionError.value && (
        <p class="banner" role="alert">
          {connectionError.value}
        </p>
      )}
      {isReady ? <CurrentScreen /> : <main>{!connectionError.value && <Placeholder />}</main>}
      <Notice />
      <datalist id="class-names">
        {classNames.value.map((label) => (
          <option key={label} value={label} />
        ))}
      </datalist>
    </>
  );
}

function Header() {
  return (
    <header>
      <a class="brand" href={getLink("start")}>
        <img src="/icon.svg" alt="" />
        audiofew
      </a>
      <nav aria-label="Steps">
        {STEPS.map(({ screen, name }, index) => (
          <a
            key={screen}
            href={getLink(screen)}
            aria-current={screen === route.value.screen && "page"}
          >
            <span class="step-number" aria-hidden="true">
              {index + 1}
            </span>
            {name}
          </a>
        ))}
      </nav>
      <span class="spacer" />
      {isJobActive("detection") && (
        <span>Detecting: {formatPercent(status.value.jobs.detection?.fraction ?? 0)}</span>
      )}
      <span class="save-state" role="status">
        {describeSaveState()}
      </span>
    </header>
  );
}

function describeSaveState(): string {
  if (connectionError.value) return "Not connected";
  if (pendingEditCount.value) return "Saving…";
  return hasFailedEdit.value ? "The last edit was not saved" : "All changes saved";
}

function Notice() {
  if (!notice.value) return null;
  const { text, isError } = notice.value;
  return (
    <div class={isError ? "notice error" : "notice"} role={isError ? "alert" : "status"}>
      <p>{text}</p>
      <IconButton icon="reject" label="Dismiss" onClick={() => (notice.value = null)} />
    </div>
  );
}
