"""Rewrites the docs' result tables and chart from the files in experiments/results/.

    python docs/update_tables.py [RUNS_DIRECTORY...]

Each directory that is named first replaces the results of its name there. The page marks a table
with `<!-- table: DIRECTORY... KIND -->`, where KIND is an argument of `create_table`.
"""

import re
import shutil
import sys
from pathlib import Path
from statistics import fmean

from audiofew.experiment import formats
from audiofew.experiment.comparison import Comparison, load_runs
from audiofew.experiment.report import Report
from audiofew.experiment.results import RESULTS_FILE, format_setting
from audiofew.experiment.tables import Table, format_percent
from audiofew.utils.filesystem import write_atomically

DOCS = Path(__file__).parent
RESULTS = DOCS.parent / "experiments/results"
PAGE = DOCS / "results.md"
TABLE = re.compile(r"(<!-- table: ([\w/ -]+) (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def copy_results(directory: Path) -> None:
    runs, _ = load_runs([directory])
    shutil.rmtree(RESULTS / directory.name, ignore_errors=True)
    for run in runs:
        destination = RESULTS / directory.name / run["directory"].relative_to(directory.resolve())
        write_atomically(destination / RESULTS_FILE, (run["directory"] / RESULTS_FILE).read_bytes())


def create_class_table(comparison: Comparison) -> Table:
    """Return each class's test accuracy in %, for supervised variants of one run each."""
    scores = {v.name: v.runs[0]["test"]["top1"]["per_class"] for v in comparison.variants}
    classes = next(iter(scores.values()))
    rows = [[name, *(f"{100 * s[name]:.1f}" for s in scores.values())] for name in classes]
    return Table("Accuracy by class", ["Class", *scores], rows, [], text_column_count=1)


def create_variant_table(comparison: Comparison) -> Table:
    """Return one row of accuracies in % for each variant, with the published ones last."""
    rows, settings = [], comparison.settings
    for variant in sorted(comparison.variants, key=lambda variant: variant.name):
        accuracies = [
            format_percent(variant.estimate_accuracy(comparison.split, setting))
            for setting in settings
        ]
        seeds = {run["seed"] for run in variant.runs}
        published = variant.published.accuracy if variant.published else {}
        published_cell = " / ".join(
            f"{100 * published[s]:.4g}" if s in published else "-" for s in settings
        )
        rows.append([variant.name, str(len(seeds)), *accuracies, published_cell])
    header = ["Variant", "Seeds", *map(format_setting, settings), "Published"]
    end = None if comparison.split == "test" else -1  # the papers' metrics are of test classes
    return Table("Variants", header[:end], [row[:end] for row in rows], [], text_column_count=1)


def create_run_table(directories: list[Path]) -> Table:
    """Return the test accuracies in % of runs that differ in their data, and so are not compared."""
    runs = sorted(load_runs(directories)[0], key=lambda run: (run["name"], run["data"]["dataset"]))
    settings = list(runs[0]["test"])
    rows = [
        [
            run["name"],
            run["data"]["dataset"],
            *(f"{100 * run['test'][s]['accuracy']:.2f}" for s in settings),
        ]
        for run in runs
    ]
    return Table("Runs", ["Run", "Data", *map(format_setting, settings)], rows, [])


def create_fold_table(comparison: Comparison) -> Table:
    """Return one supervised variant's test metrics in % for each fold, and their mean."""
    (variant,) = comparison.variants
    scores = {run["data"]["fold"]: run["test"]["top1"] for run in variant.runs}
    rows = []
    for title, key in ("Accuracy", "accuracy"), ("Macro F1", "macro_f1"):
        values = [scores[fold][key] for fold in sorted(scores)]
        rows.append([title, *(f"{100 * value:.2f}" for value in (*values, fmean(values)))])
    header = ["", *(f"Fold {fold}" for fold in sorted(scores)), "Mean"]
    return Table("Folds", header, rows, [], text_column_count=1)


def create_table(directories: list[Path], kind: str) -> Table:
    if kind == "runs":
        return create_run_table(directories)
    (section,) = Report(directories).sections
    factories = {
        "classes": create_class_table,
        "folds": create_fold_table,
        "variants": create_variant_table,
    }
    return factories[kind](section.comparison) if kind in factories else section.tables[kind]


def render_page() -> str:
    def fill_table(match: re.Match[str]) -> str:
        table = create_table([RESULTS / name for name in match[2].split()], match[3])
        return f"{match[1]}{formats.format_markdown(table)}{match[4]}"

    return TABLE.sub(fill_table, PAGE.read_text(encoding="utf-8"))


if __name__ == "__main__":
    for name in sys.argv[1:]:
        copy_results(Path(name))
    write_atomically(PAGE, render_page())
    chart = Report([RESULTS / "attention"]).sections[0].plots["accuracy"]
    write_atomically(DOCS / "attention.png", chart)
