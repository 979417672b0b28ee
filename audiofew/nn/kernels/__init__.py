"""Fused numba kernels of the convolution block for the CPU. All maps are channels-last."""

from importlib import import_module
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    """Import a kernel on first use: numba is slow to import, and inference does not need it."""
    if name in ("pool", "stem", "winograd"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
