"""The format of a run's `results.json`."""

import json
import re
from pathlib import Path
from typing import Any

from audiofew.errors import InputError
from audiofew.utils.filesystem import write_atomically
from audiofew.utils.hashing import hash_json

FORMAT = 2
"""Format 1 listed the names of the source recordings shared with training, and absolute paths."""

RESULTS_FILE = "results.json"
MODEL_FILE = "model.safetensors"
INPUTS_FILE = "inputs.json"
ATTENTION_FILE = "attention.safetensors"
REQUIRED_KEYS = "name", "seed", "data", "parts", "config", "validation", "test"
EVALUATION_LABELS = {"transductive": "transductive", "adaptive": "encoder-adapting"}

_ABSOLUTE_PATH = re.compile(r"(?:^|(?<==))(?:/|~\w*/|[A-Za-z]:[/\\]|\\\\).+?(?=,? [\w.]+=|$)")
_FLAT_LIST = re.compile(r"\[\n(?:[^\n]*[^\[\]{}\n]\n)+? *\]")

Results = dict[str, Any]


def write_results(directory: Path, results: Results) -> None:
    """Write the file whose presence marks a run as finished. A flat list takes one line."""
    content = {"format": FORMAT} | _remove_private_data(results) | {"format": FORMAT}
    text = json.dumps(content, indent=1)
    text = _FLAT_LIST.sub(lambda match: json.dumps(json.loads(match[0])), text)
    write_atomically(directory / RESULTS_FILE, text + "\n")


def read_results(path: Path) -> Results:
    """Read a `results.json` of any released format, with the contents of the current one."""
    try:
        results = json.loads(path.read_bytes())
        is_newer = results["format"] > FORMAT
        missing_keys = [key for key in REQUIRED_KEYS if key not in results]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or is not a results file of audiofew.") from None
    if is_newer:
        raise InputError(f"{path} was written by a newer audiofew. Upgrade to read it.")
    if missing_keys:
        raise InputError(f"{path} is damaged: it lacks {', '.join(missing_keys)}.")
    return results if results["format"] == FORMAT else _remove_private_data(results)


def _remove_private_data(results: Results) -> Results:
    results = remove_absolute_paths(results)
    shared = results.get("shared_with_training", {})
    if isinstance(shared.get("sources"), list):
        shared["sources"] = len(shared["sources"])
    return results


def remove_absolute_paths(value: Any) -> Any:
    """Return a copy of `value` in which each absolute path is `BASENAME#hash`.

    The hash keeps runs with different paths apart. A path is a whole string, or follows `option=`.
    """
    if isinstance(value, dict):
        return {key: remove_absolute_paths(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [remove_absolute_paths(item) for item in value]
    if isinstance(value, str):
        return _ABSOLUTE_PATH.sub(_abbreviate_path, value)
    return value


def _abbreviate_path(match: re.Match[str]) -> str:
    if match[0].startswith("/m/"):  # an AudioSet class identifier
        return match[0]
    base_name = re.split(r"[/\\]", match[0].rstrip("/\\"))[-1]
    return f"{base_name}#{hash_json(match[0])[:6]}"


def get_evaluation_label(run: Results) -> str:
    """Name what the evaluation may use beyond a fixed encoder and one query; usually ""."""
    kinds = run.get("evaluation", "inductive").split()
    return ", ".join(label for key, label in EVALUATION_LABELS.items() if key in kinds)


def format_setting(setting: str) -> str:
    """Turn `5way_1shot` into `5-way 1-shot`."""
    return re.sub(r"(\d+)way_(\d+)shot", r"\1-way \2-shot", setting).replace("top1", "top-1")
