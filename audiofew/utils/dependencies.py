"""Checks for optional libraries."""

import platform
from importlib.util import find_spec

from audiofew.errors import InputError


def require_modules(feature: str, *module_names: str, extra: str | None = None) -> None:
    """Raise an `InputError` that explains why `feature` is unavailable if a module is missing.

    Args:
        feature: The subject of the message, such as "Exporting".
        module_names: The top-level modules that the feature imports.
        extra: The extra that installs them. Without one, they are dependencies that pip omits on
            a Python version for which they have no build.
    """
    if not (missing_names := [name for name in module_names if find_spec(name) is None]):
        return
    if extra:
        remedy = f"Install audiofew with its [{extra}] extra."
    else:
        remedy = (
            f"It is not installed, and may have no build for Python {platform.python_version()}. "
            "Install audiofew on Python 3.14."
        )
    raise InputError(f"{feature} needs {' and '.join(missing_names)}. {remedy}")
