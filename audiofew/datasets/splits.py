"""Divides classes between training, validation and testing, and clips between folds."""

import difflib
import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from audiofew.datasets.manifest import Manifest
from audiofew.errors import InputError, format_list
from audiofew.utils.hashing import hash_json

FOLDS = 1, 2, 3, 4, 5


class ClassSplit(NamedTuple):
    train: list[str]
    validation: list[str]
    test: list[str]


def split_classes(
    classes: Sequence[str],
    sizes: tuple[int, int],
    seed: int = 0,
    validation: Sequence[str] | None = None,
    test: Sequence[str] | None = None,
    prefer: ClassSplit | None = None,
) -> ClassSplit:
    """Return disjoint splits: the given lists, and a seeded draw for those that are None.

    Args:
        classes: All class names.
        sizes: How many validation and test classes to draw.
        seed: Seeds the draw.
        validation: The validation classes.
        test: The test classes.
        prefer: A published split. Each draw first takes what is unassigned of its part of it.
    """
    _check_class_lists(classes, validation or (), test or ())
    # Ordering by hash gives the same split under every version of every library.
    unassigned = set(classes) - {*(validation or ()), *(test or ())}
    remaining = sorted(unassigned, key=lambda name: hash_json([seed, name]))

    def draw_classes(count: int, preferred: Sequence[str], avoided: Sequence[str]) -> list[str]:
        remaining.sort(key=lambda name: (name not in preferred, name in avoided))
        drawn = remaining[:count]
        del remaining[:count]
        return drawn

    validation_count, test_count = sizes
    prefer = prefer or ClassSplit([], [], [])
    if test is None:
        test = draw_classes(test_count, prefer.test, prefer.validation)
    if validation is None:
        validation = draw_classes(validation_count, prefer.validation, prefer.test)
    return ClassSplit(sorted(remaining), sorted(validation), sorted(test))


def get_metaaudio_split_sizes(class_count: int) -> tuple[int, int]:
    """Return the validation and test sizes of MetaAudio's 7:1:2 rule, which rounds the first two up."""
    train_count, validation_count = math.ceil(7 * class_count / 10), math.ceil(class_count / 10)
    return max(2, validation_count), max(2, class_count - train_count - validation_count)


def assign_folds(rows: Manifest) -> Manifest:
    """Assign each source recording to one of five folds, balancing each class across them."""
    source_folds: dict[str, int] = {}
    class_counts: Counter[tuple[str, int]] = Counter()
    total_counts: Counter[int] = Counter()
    for row in sorted(rows, key=lambda row: (row.label, hash_json(row.source))):
        smallest_fold = min(
            FOLDS, key=lambda fold: (class_counts[row.label, fold], total_counts[fold])
        )
        fold = source_folds.setdefault(row.source, smallest_fold)
        class_counts[row.label, fold] += 1
        total_counts[fold] += 1
    return [row._replace(fold=source_folds[row.source]) for row in rows]


def _check_class_lists(
    classes: Sequence[str], validation: Sequence[str], test: Sequence[str]
) -> None:
    for parameter, names in {"val_classes": validation, "test_classes": test}.items():
        if unknown := [_add_suggestion(name, classes) for name in names if name not in classes]:
            raise InputError(
                f"`{parameter}` names classes that the data lacks:{format_list(unknown)}",
                parameter=f"data.{parameter}",
            )
    if duplicates := [name for name, count in Counter([*validation, *test]).items() if count > 1]:
        raise InputError(
            f"`val_classes` and `test_classes` name a class twice:{format_list(duplicates)}",
            parameter=["data.val_classes", "data.test_classes"],
        )


def _add_suggestion(name: str, classes: Sequence[str]) -> str:
    matches = difflib.get_close_matches(name, classes, n=1)
    return f"{name} (did you mean {matches[0]}?)" if matches else name
