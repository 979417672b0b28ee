import { NextLink, ProblemList } from "../components/feedback";
import { Icon } from "../components/Icon";
import { formatCount } from "../format";
import { getLink } from "../state/route";
import { listing, overview } from "../state/session";
import { STEPS } from "./steps";

export function StartScreen() {
  const project = overview.value;
  if (!project || !listing.value) return null;
  const recordings = listing.value.recordings.filter((entry) => !entry.is_upload);
  const siteCount = new Set(recordings.map(({ site }) => site)).size;
  const nextStep = STEPS[STEPS.findLastIndex((step) => step.isDone(project)) + 1];
  return (
    <main class="start">
      <div class="hero">
        <h1>Count a sound in all your recordings</h1>
        {recordings.length ? (
          <>
            <p>
              {formatCount(recordings.length, "recording")} from {formatCount(siteCount, "site")}.
              Show the recognizer one example, correct it for a few minutes, and let it search the
              rest.
            </p>
            {nextStep && (
              <NextLink screen={nextStep.screen}>
                {nextStep.action}
                <Icon name="next" />
              </NextLink>
            )}
          </>
        ) : (
          <p>
            There are no recordings in {project.root} yet. Copy some there, with one directory per
            site, or try <code>audiofew serve --demo</code>.
          </p>
        )}
      </div>
      <ol class="steps">
        {STEPS.map((step, index) => (
          <li key={step.screen}>
            <a
              href={getLink(step.screen)}
              aria-current={step === nextStep && "step"}
              data-done={step.isDone(project)}
            >
              <span class="step-number">
                {step.isDone(project) ? <Icon name="accept" /> : index + 1}
              </span>
              <h2>{step.name}</h2>
              <p>{step.description}</p>
            </a>
          </li>
        ))}
      </ol>
      <ProblemList summary="left out" problems={listing.value.problems} />
      <p class="muted">
        The recordings in <code>{project.root}</code> are never changed, and never leave this
        computer. Every edit is saved at once in <code>{project.project_directory}</code>. audiofew{" "}
        {project.version}
      </p>
    </main>
  );
}
