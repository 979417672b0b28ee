import { PageBrowser } from "../cards/PageBrowser";
import { EmptyState, NeedsExample, ScreenHeading } from "../components/feedback";
import { useHotkeys } from "../state/hooks";
import { classNames, isJobActive, overview, startJob } from "../state/session";

export function ReviewScreen() {
  const canStart = classNames.value.length > 0 && !isJobActive("review");
  const loadNextPage = () => canStart && startJob("review");
  const renderButton = (text: string) => (
    <button type="button" class="primary" disabled={!canStart} onClick={loadNextPage}>
      {text}
    </button>
  );
  useHotkeys({ enter: loadNextPage });
  return (
    <main>
      <ScreenHeading
        title="Review doubtful cases"
        description="Drag a detection’s edges to fit before you accept it. If it is another of your classes, relabel it instead of rejecting it."
      >
        {Boolean(overview.value?.page_counts.review) &&
          renderButton("Learn, and show the next page")}
      </ScreenHeading>
      <PageBrowser kind="review">
        {classNames.value.length ? (
          <EmptyState title="Teach the recognizer">
            <p>
              It searches the recordings once, and then asks about the detections that it is least
              sure of. A few pages are usually enough.
            </p>
            {renderButton("Start reviewing")}
          </EmptyState>
        ) : (
          <NeedsExample />
        )}
      </PageBrowser>
    </main>
  );
}
