import pytest
from fakes import ESC50_CLASSES as CLASSES
from hypothesis import given
from hypothesis import strategies as st

from audiofew import InputError
from audiofew.datasets.esc50 import ESC50
from audiofew.datasets.splits import get_metaaudio_split_sizes, split_classes


@given(
    st.integers(0, 999),
    st.none() | st.lists(st.sampled_from(CLASSES), unique=True, max_size=12),
    st.booleans(),
)
def test_split_classes_is_a_partition(seed, test, prefers_published):
    split = split_classes(
        CLASSES, (5, 10), seed, test=test, prefer=ESC50.class_split if prefers_published else None
    )
    assert sorted(split.train + split.validation + split.test) == sorted(CLASSES)
    assert len(split.validation) == 5
    assert split.test == sorted(test) if test is not None else len(split.test) == 10


def test_split_classes_defaults_to_published_split():
    split = split_classes(CLASSES, (5, 10), prefer=ESC50.class_split)
    assert split[1:] == ESC50.class_split[1:]
    assert {"dog", "airplane"} < set(split.test)


def test_split_classes_depends_on_seed_and_not_on_class_order():
    assert split_classes(CLASSES, (5, 10), 1) == split_classes(CLASSES[::-1], (5, 10), 1)
    assert split_classes(CLASSES, (5, 10), 1) != split_classes(CLASSES, (5, 10), 2)


def test_split_classes_names_unknown_and_duplicate_classes():
    with pytest.raises(InputError, match=r"(?s)test_classes.*doog \(did you mean dog\?\).*zzz"):
        split_classes(CLASSES, (5, 10), test=["doog", "zzz"])
    with pytest.raises(InputError, match=r"(?s)twice.*dog"):
        split_classes(CLASSES, (5, 10), validation=["dog", "cat"], test=["dog", "hen"])


@pytest.mark.parametrize(
    ("class_count", "expected"), [(50, (5, 10)), (41, (5, 7)), (1006, (101, 200))]
)
def test_get_metaaudio_split_sizes_follows_its_rounding(class_count, expected):
    assert get_metaaudio_split_sizes(class_count) == expected
