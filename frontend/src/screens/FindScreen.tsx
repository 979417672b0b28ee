import { useState } from "preact/hooks";
import { PageBrowser } from "../cards/PageBrowser";
import { EmptyState, NextLink, ScreenHeading } from "../components/feedback";
import { Icon } from "../components/Icon";
import { getLink, route } from "../state/route";
import { isJobActive, overview, startJob } from "../state/session";

const MODES = { search: "Like a box", text: "By description", clusters: "Kinds of sound" };

export function FindScreen() {
  const mode = route.value.parameters.get("mode") ?? "search";
  return (
    <main>
      <ScreenHeading
        title="Find more examples"
        description="Each hit that you accept becomes a box. Drag its edges to fit the sound first."
      >
        <nav class="tabs" aria-label="Ways to find">
          {Object.entries(MODES).map(([key, name]) => (
            <a key={key} href={getLink("find", { mode: key })} aria-current={key === mode}>
              {name}
            </a>
          ))}
        </nav>
      </ScreenHeading>
      {mode === "text" && <TextSearch />}
      {mode === "clusters" ? (
        <Clusters />
      ) : (
        <PageBrowser kind="search">
          {mode === "search" && (
            <EmptyState title="Start from a box">
              <p>
                Select a box, and choose “Find more like this”. If you have no example yet, try a
                description or the kinds of sound.
              </p>
              <NextLink screen="mark">Go to the recordings</NextLink>
            </EmptyState>
          )}
        </PageBrowser>
      )}
    </main>
  );
}

function TextSearch() {
  const [text, setText] = useState("");
  function submit(event: SubmitEvent): void {
    event.preventDefault();
    void startJob("search/text", { body: { text } });
  }
  return (
    <form class="toolbar text-search" onSubmit={submit}>
      <input
        aria-label="Description"
        placeholder="a dog barking"
        maxLength={500}
        onInput={(event) => setText(event.currentTarget.value)}
      />
      <button type="submit" class="primary" disabled={!text.trim() || isJobActive("search")}>
        <Icon name="search" />
        Search
      </button>
      <span class="muted">
        The first search downloads the CLAP model, and indexes the recordings with it. No audio is
        sent anywhere.
      </span>
    </form>
  );
}

function Clusters() {
  const renderButton = (text: string, className?: string) => (
    <button
      type="button"
      class={className}
      disabled={isJobActive("clusters")}
      onClick={() => startJob("clusters")}
    >
      {text}
    </button>
  );
  return (
    <>
      <PageBrowser kind="clusters">
        <EmptyState title="See what the recordings hold">
          <p>
            Similar sounds are grouped, with typical examples of each group and the most unusual
            moments.
          </p>
          {renderButton("Group the sounds", "primary")}
        </EmptyState>
      </PageBrowser>
      {Boolean(overview.value?.page_counts.clusters) && (
        <p>{renderButton("Group again, with new recordings")}</p>
      )}
    </>
  );
}
