"""Formats tables as Markdown and LaTeX, with the user's names escaped."""

import re
from collections.abc import Sequence

from audiofew.experiment.tables import Table

LATEX_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{character: f"${character}$" for character in "<>|"},
        **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
        **{"±": r"$\pm$", "−": "$-$", "“": "``", "”": "''", "[": "{[}", "]": "{]}", "\n": " "},
    }
)


def blank_repeats(table: Table) -> list[list[str]]:
    """Return the rows, with the first cell empty where it equals the one above."""
    previous_cells = ["", *(row[0] for row in table.rows)]
    return [
        ["" if row[0] == previous_cell else row[0], *row[1:]]
        for row, previous_cell in zip(table.rows, previous_cells, strict=False)
    ]


def escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*|<>\[\]$&#~]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(text.split()))


def format_markdown(table: Table) -> str:
    number_column_count = len(table.header) - table.text_column_count
    alignments = ["---"] * table.text_column_count + ["--:"] * number_column_count
    rows = [table.header, alignments, *blank_repeats(table)]
    lines = [f"| {' | '.join(map(escape_markdown, row))} |" for row in rows]
    if table.notes:
        lines += ["", *(f"- {escape_markdown(note)}" for note in table.notes)]
    return "\n".join(lines) + "\n"


def format_latex(table: Table, heading: str) -> str:
    """Return a `table` environment, which needs the booktabs package."""
    alignments = ("l" * table.text_column_count).ljust(len(table.header), "r")
    caption = " ".join([f"{heading}: {table.title.lower()}.", *table.notes])
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{caption.translate(LATEX_ESCAPES)}}}",
        rf"\begin{{tabular}}{{{alignments}}}",
        r"\toprule",
        _format_latex_row(table.header),
        r"\midrule",
        *map(_format_latex_row, blank_repeats(table)),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _format_latex_row(row: Sequence[str]) -> str:
    return " & ".join(cell.translate(LATEX_ESCAPES) for cell in row) + r" \\"
