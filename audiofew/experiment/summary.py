"""Formats one run's metrics as text."""

from typing import Any

from audiofew.experiment.published import Published, find_published_results
from audiofew.experiment.results import Results, format_setting, get_evaluation_label
from audiofew.utils.tables import align_columns

MAX_LISTED_CLASSES = 20


def summarize_run(run: Results) -> str:
    """Return the run's metrics beside the published ones, and how the two protocols differ."""
    data, published = run["data"], find_published_results(run)
    fold = f", fold {data['fold']}" if "fold" in data else ""
    title = f"{run['name']} on {data['dataset']} ({data['protocol']}{fold}), seed {run['seed']}"
    lines = [title, "", *_format_accuracies(run, published)]
    if macro_f1 := run["test"].get("top1", {}).get("macro_f1"):
        lines.append(f"Test macro F1: {100 * macro_f1:.2f}")
    samples = f"{data['episodes']:,} episodes" if "episodes" in data else "clips"
    if data.get("episode_per_clip"):
        samples = "episodes, one for each clip"
    lines += ["", f"± is the 95% interval over {samples}. For one over seeds, run a sweep."]
    if published:
        differences = list(published.differences)
        if data["protocol"].endswith("folds"):
            differences.append("folds: theirs is the mean over all")
        lead_in = " This run differs in" if differences else ""
        lines.append(f"Published: {published.method} in {published.citation}.{lead_in}")
        lines += [f"  {difference}" for difference in differences]
    return "\n".join(lines + list_caveats(run))


def _format_accuracies(run: Results, published: Published | None) -> list[str]:
    settings = list(run["test"] | run["validation"])
    test_scores = [run["test"].get(setting, {}) for setting in settings]
    published_accuracies = published.accuracy if published else {}
    columns = {
        "accuracy, %": [format_setting(setting) for setting in settings],
        "validation": [_format_score(run["validation"].get(setting)) for setting in settings],
        "test": [_format_score(score) for score in test_scores],
        "test, sources apart": [_format_score(score.get("sources_apart")) for score in test_scores],
        "published test": [
            f"{100 * published_accuracies[setting]:.2f}" if setting in published_accuracies else ""
            for setting in settings
        ],
    }
    filled_columns = [[title, *cells] for title, cells in columns.items() if any(cells)]
    return align_columns(list(zip(*filled_columns, strict=True)))


def _format_score(score: dict[str, Any] | None) -> str:
    return f"{100 * score['accuracy']:.2f} ± {100 * score['ci95']:.2f}" if score else ""


def list_caveats(run: Results) -> list[str]:
    """Describe a non-standard evaluation, and what the scored clips share with the training clips."""
    lines = []
    if label := get_evaluation_label(run):
        lines.append(f"The evaluation is {label}, so it is not comparable with inductive results.")
    if trained_head := run.get("replaced_head"):
        lines.append(f"The model was trained with another head, {trained_head}.")
    if (run.get("trained_with") or run["config"]).get("init_from"):
        lines.append("The encoder started from the weights of an earlier run on the same data.")
    if run.get("trained_on") not in (None, run["data"]["dataset"]):
        lines.append(f"The model was trained on {run['trained_on']}.")
    shared = run.get("shared_with_training", {})
    if classes := shared.get("classes"):
        omitted_count = len(classes) - MAX_LISTED_CLASSES
        suffix = f" and {omitted_count} more, in results.json" if omitted_count > 0 else ""
        names = ", ".join(classes[:MAX_LISTED_CLASSES])
        lines.append(f"Also in training, {len(classes)} classes: {names}{suffix}")
    if sources := shared.get("sources"):
        source_count = sources if isinstance(sources, int) else len(sources)
        lines.append(f"Also in training, {source_count} sources.")
    return lines
