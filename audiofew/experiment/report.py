"""Builds a report from the runs below some directories."""

import base64
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from audiofew.errors import InputError
from audiofew.experiment import formats, plots
from audiofew.experiment.comparison import (
    NO_VERDICT,
    NOT_SIGNIFICANT,
    Comparison,
    Difference,
    compare_runs,
    load_runs,
)
from audiofew.experiment.results import ATTENTION_FILE, format_setting
from audiofew.experiment.tables import Table, create_records, create_tables, format_percent
from audiofew.utils.hashing import hash_json
from audiofew.utils.outputs import check_output, write_output
from audiofew.utils.plotting import render_png
from audiofew.utils.tables import format_csv
from audiofew.version import __version__

MAX_DETAILED_SECTIONS = 2
MAX_PLOTTED_SECTIONS = 8
MAX_FINDINGS = 6
MAX_LISTED_UNFINISHED = 10


class AttentionSource(NamedTuple):
    variant_name: str
    run_directory: Path


@dataclass
class Section:
    """The tables, plots and text of one comparison. `index` is its position in the report."""

    comparison: Comparison
    heading: str
    baseline: str | None
    index: int

    @cached_property
    def tables(self) -> dict[str, Table]:
        return create_tables(self.comparison, self.baseline)

    @cached_property
    def attention_source(self) -> AttentionSource | None:
        """The first run of the best variant that saved its attention weights."""
        for variant in self.comparison.variants:
            for run in variant.runs:
                if (run["directory"] / ATTENTION_FILE).exists():
                    return AttentionSource(variant.name, run["directory"])
        return None

    @cached_property
    def plots(self) -> dict[str, bytes]:
        """PNG images by name. Plotting dominates a report's time, so later sections get fewer."""
        comparison, images = self.comparison, {}
        if self.index < MAX_PLOTTED_SECTIONS:
            images["accuracy"] = render_png(plots.plot_accuracy, comparison)
        if self.index < MAX_DETAILED_SECTIONS:
            images["learning_curves"] = render_png(plots.plot_learning_curves, comparison)
            images["per_class"] = render_png(plots.plot_class_accuracy, comparison)
            images["confusion"] = render_png(
                plots.plot_confusion, comparison.variants, comparison.split
            )
            if source := self.attention_source:
                images["attention"] = render_png(plots.plot_attention, source.run_directory)
        return {name: image for name, image in images.items() if image}

    @property
    def findings(self) -> list[str]:
        """Sentences that summarise the largest setting."""
        comparison, best, sentences = self.comparison, self.comparison.variants[0], []
        if comparison.ranking_setting and len(comparison.variants) > 1:
            sentences.append(f"{best.name} ranks first on validation.")
        for setting in comparison.settings[-1:]:
            if accuracy := best.estimate_accuracy(comparison.split, setting):
                context = f"{format_setting(setting)}, {comparison.split}"
                sentences.append(f"{best.name} reaches {format_percent(accuracy)}% ({context}).")
            differences = comparison.compute_differences(setting, self.baseline)
            tested_differences = [d for d in differences if d.verdict != NO_VERDICT]
            sentences += map(_describe_difference, tested_differences[:MAX_FINDINGS])
            if len(tested_differences) < len(differences):
                sentences.append("Pairs with one seed in common get no verdict. Run more seeds.")
        return sentences

    @property
    def data_description(self) -> dict[str, str]:
        data = self.comparison.data
        terms = {"Fingerprint": data["fingerprint"], "Audio rate": f"{data['audio_rate']:,} Hz"}
        if "episodes" in data:
            queries = f"{data['queries']} queries per class"
            if data.get("episode_per_clip"):
                queries = "each clip the only query of one"
            terms["Episodes"] = f"{data['episodes']:,} per setting, {queries}"
            for split in "validation", "test":
                terms[f"{split.capitalize()} classes"] = ", ".join(data["split"][split])
        return terms


def _describe_difference(difference: Difference) -> str:
    is_significant = difference.verdict != NOT_SIGNIFICANT
    relation = f"{difference.verdict} than" if is_significant else "not shown to differ from"
    size = format_percent(difference.decisive, "+")
    return f"{difference.first.name} is {relation} {difference.second.name}: {size} points."


class Report:
    """Compares the runs below `directories`: all pairs, or each variant with `baseline`."""

    def __init__(self, directories: Sequence[Path], baseline: str | None = None) -> None:
        self.runs, unfinished_directories = load_runs(directories)
        self.title = ", ".join(directory.resolve().name for directory in directories[:3])
        comparisons = compare_runs(self.runs)
        names = sorted({variant.name for c in comparisons for variant in c.variants})
        if baseline and baseline not in names:
            raise InputError(f"baseline={baseline} is none of: {', '.join(names)}", "baseline")
        title_counts = Counter(comparison.title for comparison in comparisons)
        self.sections = []
        for index, comparison in enumerate(comparisons):
            heading = comparison.title
            if title_counts[heading] > 1:
                heading += f", data and split {hash_json(comparison.data)[:6]}"
            self.sections.append(Section(comparison, heading, baseline, index))
        self.notes = []
        if unfinished_count := len(unfinished_directories):
            listed_directories = unfinished_directories[:MAX_LISTED_UNFINISHED]
            listing = ", ".join("/".join(path.parts[-2:]) for path in listed_directories)
            self.notes.append(f"{unfinished_count} unfinished run(s) are left out: {listing}.")

    def create_records(self) -> list[dict[str, Any]]:
        return [
            record
            for section in self.sections
            for record in create_records(section.comparison, section.baseline)
        ]

    def format_markdown(self) -> str:
        blocks = [formats.escape_markdown(note) + "\n" for note in self.notes]
        for section in self.sections:
            blocks.append(f"## {formats.escape_markdown(section.heading)}\n")
            for table in section.tables.values():
                blocks.append(f"### {table.title}\n\n{formats.format_markdown(table)}")
        return "\n".join(blocks)

    def format_latex(self) -> str:
        return "\n".join(
            formats.format_latex(table, section.heading)
            for section in self.sections
            for table in section.tables.values()
        )

    def format_html(self) -> str:
        """Return one self-contained page."""
        loader = jinja2.FileSystemLoader(Path(__file__).parent)
        environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
        environment.filters["blank_repeats"] = formats.blank_repeats
        environment.filters["base64"] = lambda image: base64.b64encode(image).decode()
        return environment.get_template("report.html").render(
            title=f"Results: {self.title}",
            run_count=len(self.runs),
            version=__version__,
            notes=self.notes,
            sections=self.sections,
        )

    def write_files(self, output_directory: Path, overwrite: bool = False) -> None:
        """Write every format, or none if that would replace a user's file without `overwrite`."""
        formatters: dict[str, Callable[[], str | bytes]] = {
            "report.md": self.format_markdown,
            "report.csv": lambda: format_csv(self.create_records()),
            "report.tex": self.format_latex,
            "report.html": self.format_html,
            "accuracy.png": lambda: self.sections[0].plots["accuracy"],
        }
        for name in formatters:
            check_output(output_directory / name, overwrite)
        for name, format_content in formatters.items():
            write_output(output_directory / name, format_content(), overwrite)
