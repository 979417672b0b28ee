"""The contents of a report's tables, independent of their format."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from audiofew.experiment.comparison import Comparison, Variant
from audiofew.experiment.results import format_setting
from audiofew.experiment.statistics import Estimate
from audiofew.experiment.summary import list_caveats

COST_COLUMNS = {
    "parameters": "Parameters",
    "steps": "Steps",
    "fit_seconds": "Training, s",
    "cpu_seconds": "CPU time, s",
}


class Table(NamedTuple):
    """A table whose first `text_column_count` columns hold text, and the others numbers."""

    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]
    text_column_count: int = 2


def create_tables(comparison: Comparison, baseline: str | None = None) -> dict[str, Table]:
    tables = {
        "accuracy": _create_accuracy_table(comparison),
        "differences": _create_difference_table(comparison, baseline),
        "cost": _create_cost_table(comparison),
    }
    return {name: _drop_empty_columns(table) for name, table in tables.items() if table.rows}


def _drop_empty_columns(table: Table) -> Table:
    indices = [i for i in range(len(table.header)) if any(row[i] for row in table.rows)]
    header, *rows = ([row[index] for index in indices] for row in [table.header, *table.rows])
    return table._replace(header=header, rows=rows)


def format_percent(estimate: Estimate | None, sign: str = "") -> str:
    if estimate is None:
        return ""
    interval = "" if estimate.ci95 is None else f" ± {100 * estimate.ci95:.2f}"
    return f"{100 * estimate.mean:{sign}.2f}{interval}"


def _create_accuracy_table(comparison: Comparison) -> Table:
    rows = []
    for setting in comparison.settings:
        for variant in comparison.variants:
            validation = variant.estimate_accuracy("validation", setting)
            test = variant.estimate_accuracy("test", setting)
            if not (estimate := test or validation):
                continue
            published = variant.get_published_accuracy(setting)
            row = {
                "Setting": format_setting(setting),
                "Variant": variant.name,
                "Seeds": str(estimate.sample_size),
                "Folds": ", ".join(map(str, variant.folds)),
                "Validation": format_percent(validation),
                "Test": format_percent(test),
                "Published": "" if published is None else f"{100 * published:.2f}",
                "Sources apart": format_percent(
                    variant.estimate_accuracy("test", setting, sources_apart=True)
                ),
            }
            rows.append(row)
    ranking = "Without validation figures there is no ranking."
    if comparison.ranking_setting:
        setting_title = format_setting(comparison.ranking_setting)
        ranking = f"Variants are ranked by {setting_title} validation accuracy."
    notes = [f"Means in %, ± their 95% interval over seeds. {ranking}", *comparison.notes]
    notes += _list_variant_notes(comparison)
    header = list(rows[0]) if rows else []
    return Table("Accuracy", header, [list(row.values()) for row in rows], notes)


def _list_variant_notes(comparison: Comparison) -> list[str]:
    """Return each distinct caveat, citation and protocol difference, with the variants it concerns."""
    variant_names = defaultdict(list)
    for variant in comparison.variants:
        notes = list_caveats(variant.runs[0])
        if published := variant.published:
            notes.append(f"Published figures are from {published.citation}.")
            notes += [f"Unlike the paper’s {text}." for text in published.differences]
        for note in notes:
            variant_names[note].append(variant.name)
    return [
        note if len(names) == len(comparison.variants) else f"{', '.join(names)}: {note}"
        for note, names in variant_names.items()
    ]


def _format_p_value(p: float | None) -> str:
    if p is None:
        return ""
    return f"{p:.3f}" if p >= 0.001 else "<0.001"


def _create_difference_table(comparison: Comparison, baseline: str | None) -> Table:
    rows = [
        [
            format_setting(setting),
            f"{difference.first.name} − {difference.second.name}",
            difference.verdict,
            str(difference.decisive.sample_size),
            format_percent(difference.validation, "+"),
            format_percent(difference.test, "+"),
            _format_p_value(difference.p),
        ]
        for setting in comparison.settings
        for difference in comparison.compute_differences(setting, baseline)
    ]
    note = (
        "Differences in points, paired by seed, ± their 95% interval. The verdict is a paired "
        f"t-test on the {comparison.split} figures at 5%, with p adjusted by Holm's method for the "
        "pairs within a setting. “Not shown” does not mean equal: the interval says how large a "
        "difference could hide. Seeds vary the training and the episodes, but not the classes."
    )
    header = ["Setting", "Pair", "Verdict", "Seeds", "Validation", "Test", "p"]
    return Table("Paired differences", header, rows, [note], text_column_count=3)


def _create_cost_table(comparison: Comparison) -> Table:
    rows = []
    for variant in comparison.variants:
        machines = {
            "{device}, {threads} thread(s), {precision}".format(**run["machine"])
            for run in variant.runs
        }
        means = ["" if m is None else f"{m:,.0f}" for m in map(variant.get_mean, COST_COLUMNS)]
        rows.append([variant.name, "; ".join(sorted(machines)), *means])
    return Table("Cost per run", ["Variant", "Machine", *COST_COLUMNS.values()], rows, [])


def create_records(comparison: Comparison, baseline: str | None = None) -> list[dict[str, Any]]:
    """Return one record per variant or pair, setting and split. Accuracies are from 0 to 1."""
    return [
        {
            **{key: comparison.data[key] for key in ("dataset", "protocol", "fingerprint")},
            "variant": variant.name,
            "minus": "",
            "setting": setting,
            "split": split,
            "seeds": estimate.sample_size,
            "mean": estimate.mean,
            "ci95": estimate.ci95,
            **dict.fromkeys(["published", "p", "verdict", "parameters", "fit_seconds"]),
            "evaluation": comparison.evaluation_label or "inductive",
        }
        | fields
        for setting in comparison.settings
        for variant, split, estimate, fields in _list_estimates(comparison, setting, baseline)
        if estimate
    ]


def _list_estimates(
    comparison: Comparison, setting: str, baseline: str | None
) -> Iterator[tuple[Variant, str, Estimate | None, dict[str, Any]]]:
    """Yield the variant, the split, the estimate and the remaining fields of each record."""
    for variant in comparison.variants:
        cost = {key: variant.get_mean(key) for key in ("parameters", "fit_seconds")}
        published = {"published": variant.get_published_accuracy(setting)}
        sources_apart = variant.estimate_accuracy("test", setting, sources_apart=True)
        yield variant, "validation", variant.estimate_accuracy("validation", setting), cost
        yield variant, "test", variant.estimate_accuracy("test", setting), cost | published
        yield variant, "test_sources_apart", sources_apart, cost
    for difference in comparison.compute_differences(setting, baseline):
        for split, estimate in {
            "validation": difference.validation,
            "test": difference.test,
        }.items():
            fields: dict[str, Any] = {"minus": difference.second.name}
            if estimate is difference.decisive:
                fields |= {"p": difference.p, "verdict": difference.verdict}
            yield difference.first, split, estimate, fields
