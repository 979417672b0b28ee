import pytest
from hypothesis import given
from hypothesis import strategies as st

from audiofew.annotations.labels import (
    check_class_names,
    decode_file_name,
    encode_file_name,
    unify_labels,
)
from audiofew.annotations.recordings import match_recordings
from audiofew.errors import InputError


def test_unify_labels_prefers_known_and_then_frequent_spellings():
    labels = unify_labels(["OWL", "owl", "owl", "Fox "], known=["fox"])
    assert labels == {"OWL": "owl", "owl": "owl", "Fox ": "fox"}


@pytest.mark.parametrize("name", ["?", "UNK", " unk", " "])
def test_check_class_names_rejects_reserved_names(name):
    with pytest.raises(InputError, match="Rename the class"):
        check_class_names(["owl", name])


@given(st.text('a?*"<>|/\\:. %2F3', min_size=1, max_size=8) | st.sampled_from(["con", "NUL.x"]))
def test_encode_file_name_is_portable_and_reversible(label):
    name = encode_file_name(label)
    assert not set(name) & set('?*"<>|/\\:')
    assert name.lstrip(".").rstrip(". ") == name
    assert name.partition(".")[0].upper() not in ("CON", "NUL")
    assert decode_file_name(name) == label


@pytest.mark.parametrize(
    ("names", "candidates", "expected_indices"),
    [
        (["siteB\\x.WAV", "siteA/x.wav"], ["r/siteA/x.WAV", "r/siteB/x.WAV"], [1, 0]),
        (["me\u0301sange.wav"], ["r/MÉSANGE.flac"], [0]),
        (["x.wav", "sub/x.wav"], ["r/sub/x.wav", "r/x.wav"], [1, 0]),
        (["x.flac"], ["r/x.wav", "r/x.flac"], [1]),
        (["x.wav", "X.wav"], ["r/X.wav", "r/x.wav"], [1, 0]),
        (["a.01.wav", "a.02"], ["a.02.wav", "a.01.wav"], [1, 0]),
        (["C:\\old\\x.wav", "C:\\old\\sub\\y.wav"], ["new/x.wav", "new/sub/y.wav"], [0, 1]),
        (["C:\\old\\x.wav"], ["new/x.wav"], [0]),
        (["siteA/x.wav"], ["siteB/x.wav"], [None]),
        (["siteC/x.wav"], ["siteA/x.wav", "siteB/x.wav"], [None]),
        (["/old/A/x.wav", "/old/C/y.wav"], ["A/x.wav", "B/y.wav"], [0, None]),
        (["2023/A/x.wav", "2024/A/y.wav"], ["2024/A/x.wav", "2024/A/y.wav"], [None, 1]),
    ],
)
def test_match_recordings_pairs_only_the_same_recording(names, candidates, expected_indices):
    pairs = zip(names, expected_indices, strict=True)
    expected = {name: candidates[index] for name, index in pairs if index is not None}
    assert match_recordings(names, candidates) == expected


@pytest.mark.parametrize("order", [1, -1])
def test_match_recordings_rejects_an_ambiguous_name(order):
    with pytest.raises(InputError, match=r"(?s)x\.wav matches several.*a/x\.wav"):
        match_recordings(*[["x.wav"], ["a/x.wav", "b/x.wav"]][::order])


def test_match_recordings_handles_many_equal_file_names():
    names = [f"site{index}/x.WAV" for index in range(10_000)]
    candidates = [f"root/{name}" for name in names]
    assert match_recordings(names, candidates) == dict(zip(names, candidates, strict=True))
