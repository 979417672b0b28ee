"""The identity of a label: normal form, whitespace, case and a final period are ignored."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from audiofew.annotations import UNCERTAIN_LABEL
from audiofew.errors import InputError

UNCERTAIN_KEYS = (UNCERTAIN_LABEL, "unk")

_ZERO_WIDTH = re.compile("[\u200b\u2060\ufeff]")
_PERCENT_ESCAPE = r"%([0-7][0-9A-F])"
_UNPORTABLE = re.compile(
    rf"""[\x00-\x1f<>:"/\\|?*] | ^\. | [. ]$ | (?={_PERCENT_ESCAPE})%
    | ^(?i:(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))).""",
    re.VERBOSE,
)


def normalize_label(label: str) -> str:
    """Return `label` in NFC, with single spaces and no leading or trailing whitespace."""
    return " ".join(unicodedata.normalize("NFC", _ZERO_WIDTH.sub("", label)).split())


def get_label_key(label: str) -> str:
    """Return a string that is equal for all spellings of `label`, such as `Myotis sp.`."""
    key = unicodedata.normalize("NFKC", normalize_label(label)).casefold()
    return unicodedata.normalize("NFKC", key).removesuffix(".") or key


def is_uncertain(label: str) -> bool:
    return get_label_key(label) in UNCERTAIN_KEYS


def unify_labels(labels: Iterable[str], known: Iterable[str] = ()) -> dict[str, str]:
    """Map each of `labels` to the one spelling of its class.

    That is its spelling in `known`, or else the most frequent one, or else the first.
    """
    spellings = {get_label_key(label): label for label in known}
    return {
        label: spellings.setdefault(get_label_key(label), normalize_label(label))
        for label, _ in Counter(labels).most_common()
    }


def check_class_names(names: Iterable[str]) -> None:
    """Raise an `InputError` for a name that a table of detections could not hold as a class."""
    for name in names:
        if not normalize_label(name):
            raise InputError(f"The class name {name!r} is empty. Rename the class.")
        if is_uncertain(name):
            raise InputError(
                f"The class name {name!r} is reserved: in annotation tables it marks uncertain "
                "events, which scoring ignores. Rename the class."
            )


def encode_file_name(label: str) -> str:
    """Percent-encode what would make `label` an invalid or hidden file name on any system."""
    return _UNPORTABLE.sub(lambda match: f"%{ord(match[0]):02X}", label)


def decode_file_name(name: str) -> str:
    """Invert `encode_file_name`. A name that it cannot have produced is returned unchanged."""
    label = re.sub(_PERCENT_ESCAPE, lambda match: chr(int(match[1], 16)), name)
    return label if encode_file_name(label) == name else name
