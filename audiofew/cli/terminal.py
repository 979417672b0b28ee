"""Terminal output: tables on stdout; errors, log messages and progress on stderr."""

import logging
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from audiofew.errors import InputError
from audiofew.utils.progress import ProgressCallback, observe_progress
from audiofew.utils.tables import align_columns

PROGRESS_LINE_INTERVAL = 10  # seconds

logger = logging.getLogger(__name__)


def escape_control_characters(text: object, keep: str = "") -> str:
    """Replace each unprintable character that is not in `keep` by its backslash escape."""
    return "".join(
        character if character.isprintable() or character in keep else ascii(character)[1:-1]
        for character in str(text)
    )


def format_error(error: Exception) -> str:
    """Return the message of `error`, with its parameters spelled as command-line options."""
    message = error.format_with_options() if isinstance(error, InputError) else error
    return escape_control_characters(message, keep="\n")


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print aligned columns, with floats to two decimal places."""
    cells = [[_format_cell(cell) for cell in row] for row in (header, *rows)]
    print(*align_columns(cells), sep="\n")


def _format_cell(cell: object) -> str:
    return f"{cell:.2f}" if isinstance(cell, float) else escape_control_characters(cell)


class _StderrHandler(logging.Handler):
    """Writes to the current `sys.stderr`, which a progress bar redirects."""

    def emit(self, record: logging.LogRecord) -> None:
        message = escape_control_characters(record.getMessage(), keep="\n")
        print(message, file=sys.stderr, flush=True)


@contextmanager
def connect_terminal() -> Iterator[None]:
    """Show the library's log messages and progress on stderr within the block."""
    package_logger = logging.getLogger("audiofew")
    handler, previous_level = _StderrHandler(), package_logger.level
    package_logger.addHandler(handler)
    package_logger.setLevel(logging.INFO)
    try:
        with observe_progress(_show_progress_bar if sys.stderr.isatty() else _log_progress):
            yield
    finally:
        package_logger.removeHandler(handler)
        package_logger.setLevel(previous_level)


@contextmanager
def _show_progress_bar(description: str) -> Iterator[ProgressCallback]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(escape_control_characters(description)), total=1)
        yield lambda fraction: bar.update(task, completed=fraction)


@contextmanager
def _log_progress(description: str) -> Iterator[ProgressCallback]:
    last_line_time = time.monotonic()

    def log_fraction(fraction: float) -> None:
        nonlocal last_line_time
        if time.monotonic() - last_line_time > PROGRESS_LINE_INTERVAL:
            last_line_time = time.monotonic()
            logger.info(f"{description}: {fraction:.0%}")

    logger.info(description)
    yield log_fraction
