"""The exception for invalid user input."""

import re
from collections.abc import Iterable, Sequence

MAX_LISTED = 100


class InputError(ValueError):
    """A file or parameter is invalid. The message names it, its value and the remedy.

    Args:
        message: Refers to a parameter as `name=value`, or as its name in backticks.
        parameter: The parameters that `message` refers to. A training parameter includes its
            config section, as in `data.n_way`, where the message says only `n_way`.
    """

    def __init__(self, message: object, parameter: str | Sequence[str] = ()) -> None:
        super().__init__(message)
        self.parameters = (parameter,) if isinstance(parameter, str) else tuple(parameter)

    def format_with_options(self) -> str:
        """Return the message with each of `parameters` spelled as its command-line option."""
        message = str(self)
        for parameter in self.parameters:
            name = re.escape(parameter.rpartition(".")[2])
            message = re.sub(rf"`{name}`", f"--{parameter}", message)
            message = re.sub(rf"(?<![^\s(]){name}=", f"--{parameter} ", message)
        return message


def format_list(items: Iterable[object], max_count: int = MAX_LISTED) -> str:
    """Format at most `max_count` items as indented lines, for the end of a message."""
    lines = [f"\n  {item}" for item in items]
    omitted_count = len(lines) - max_count
    suffix = f"\n  and {omitted_count:,} more" if omitted_count > 0 else ""
    return "".join(lines[:max_count]) + suffix


def raise_failures(errors: Sequence[str | None], parameter: str | Sequence[str] = ()) -> None:
    """Raise one `InputError` that lists `errors`, one entry per file, unless all are empty."""
    if failures := [error for error in errors if error]:
        counts = f"{len(failures):,} of {len(errors):,}"
        details = format_list(failures, len(failures))
        raise InputError(f"{counts} file(s) failed:{details}", parameter)
