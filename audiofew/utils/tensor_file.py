"""Safetensors files with a JSON header, the container of models and recognizers."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from audiofew.errors import InputError
from audiofew.utils.filesystem import write_atomically

type Header = dict[str, Any]
type Arrays = dict[str, np.ndarray]

METADATA_KEY = "audiofew"
JSON_CONSTANTS = {"Infinity": float("inf"), "-Infinity": -float("inf")}  # NaN is invalid
CORRUPTION_ERRORS = (
    *(safetensors.SafetensorError, LookupError, TypeError, ValueError, AttributeError),
    *(ArithmeticError, RuntimeError, MemoryError),
)


def serialize_tensor_file(header: Header, arrays: Mapping[str, np.ndarray]) -> bytes:
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    return safetensors.numpy.save(contiguous, {METADATA_KEY: json.dumps(header)})


def write_tensor_file(path: Path, header: Header, arrays: Mapping[str, np.ndarray]) -> None:
    write_atomically(path, serialize_tensor_file(header, arrays))


@contextmanager
def report_corruption(name: object) -> Iterator[None]:
    """Turn any error from interpreting a file's contents into an `InputError` that names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}", error.parameters) from None
    except CORRUPTION_ERRORS as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"{name} is damaged, or not an audiofew model ({cause}).") from None


@contextmanager
def open_tensor_file(path: Path, header_only: bool = False) -> Iterator[tuple[Header, Arrays]]:
    """Yield the header and the arrays, with `report_corruption` active in the block."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    with report_corruption(path):
        with safetensors.safe_open(path, "np") as file:
            header_text = file.metadata()[METADATA_KEY]
            names = [] if header_only else file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise ValueError("some values are not finite")
        yield json.loads(header_text, parse_constant=JSON_CONSTANTS.__getitem__), arrays


def check_format(version: int, max_version: int) -> None:
    if version > max_version:
        raise InputError("It was written by a newer audiofew. Upgrade to open it.")


def add_prefix(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {prefix + name: array for name, array in arrays.items()}


def select_prefix(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    """Invert `add_prefix`, dropping the arrays whose names lack `prefix`."""
    return {name[len(prefix) :]: array for name, array in arrays.items() if name.startswith(prefix)}
