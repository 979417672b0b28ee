"""The identity of a recording, and matching the names in a table to recordings."""

import os
import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from audiofew.errors import InputError, format_list

type PathKey = tuple[str, ...]
"""The case-folded components of a path, from the file name to the outermost directory."""

_EXTENSION = re.compile(r"(?<=.)\.(?:[a-z][a-z0-9]{1,3}|3gp)$")
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:[/\\]")


def normalize_path(path: str | Path) -> str:
    """Return `path` in NFC, with forward slashes and without redundant components."""
    text = unicodedata.normalize("NFC", os.fspath(path)).replace("\\", "/")
    return posixpath.normpath(text) if text else ""


def is_absolute(name: str) -> bool:
    """Return whether `name` is an absolute path on POSIX or on Windows."""
    return bool(_ABSOLUTE.match(name))


def get_recording_name(path: str | Path, root: str | Path) -> str:
    """Return the identity of a recording: its normalised path relative to `root`."""
    return normalize_path(os.path.relpath(path, root))


def get_relative_names[Name: (str, Path)](paths: Iterable[Name]) -> dict[Name, str]:
    """Map each path to its name relative to the deepest directory that contains them all."""
    directories = {path: os.path.dirname(os.path.abspath(path)) for path in paths}
    root = os.path.commonpath(set(directories.values())) if directories else ""
    return {path: get_recording_name(path, root) for path in directories}


def match_recordings(names: Iterable[str], candidates: Iterable[str]) -> dict[str, str]:
    """Map each of `names` to the candidate that is the same recording, if there is one.

    Paths are compared from the file name outwards, and the longest agreement wins. Letter case and
    the extension only break ties. The time is linear in the number of paths.

    Raises:
        InputError: A path has too few directories to tell several recordings apart.
    """
    name_groups, candidate_groups = _group_by_key(names), _group_by_key(candidates)
    key_pairs = _match_keys(name_groups, candidate_groups)
    return {
        name: _choose_spelling(name, candidate_groups[candidate_key])
        for name_key, candidate_key in key_pairs.items()
        for name in name_groups[name_key]
    }


def _group_by_key(paths: Iterable[str]) -> dict[PathKey, list[str]]:
    groups = defaultdict(list)
    for path in dict.fromkeys(paths):
        groups[tuple(normalize_path(path).casefold().split("/")[::-1])].append(path)
    return groups


def _choose_spelling(name: str, spellings: list[str]) -> str:
    """Choose among candidates that differ only in letter case or notation."""
    path = normalize_path(name)
    return max(spellings, key=lambda spelling: normalize_path(spelling).endswith(path))


def _get_suffix(key: PathKey, depth: int, with_extension: bool) -> PathKey:
    return key[:depth] if with_extension else (_EXTENSION.sub("", key[0]), *key[1:depth])


def _index_suffixes(
    keys: Iterable[PathKey], depth: int, with_extension: bool
) -> dict[PathKey, list[PathKey]]:
    index = defaultdict(list)
    for key in keys:
        if len(key) >= depth:
            index[_get_suffix(key, depth, with_extension)].append(key)
    return index


def _match_keys(
    names: dict[PathKey, list[str]], candidates: dict[PathKey, list[str]]
) -> dict[PathKey, PathKey]:
    pairs = {key: key for key in names if key in candidates}
    root_pairs: set[tuple[PathKey, PathKey]] = {((), ())} if pairs else set()
    max_depth = min(max(map(len, keys), default=0) for keys in (names, candidates))
    for depth in range(max_depth, 0, -1):
        new_root_pairs = set()
        name_parents = {key[depth : depth + 1] for key in names}
        candidate_parents = {key[depth : depth + 1] for key in candidates}
        for name, candidate, is_unique in _pair_suffixes(names, candidates, pairs, depth):
            roots = name[depth:], candidate[depth:]
            if all(roots) and roots not in root_pairs:
                # The paths disagree above `depth`: one tree was moved, or these are two sites.
                are_siblings = roots[0][:1] in candidate_parents or roots[1][:1] in name_parents
                is_moved = depth > 1 or _is_stale(names[name][0], candidates[candidate][0])
                if root_pairs or are_siblings or not is_unique or not is_moved:
                    continue
            pairs[name] = candidate
            new_root_pairs.add(roots)
        root_pairs |= new_root_pairs
    return pairs


def _is_stale(*paths: str) -> bool:
    """Return whether a path is absolute and missing, as one from another machine is."""
    return any(is_absolute(path) and not os.path.exists(path) for path in paths)


def _pair_suffixes(
    names: dict[PathKey, list[str]],
    candidates: dict[PathKey, list[str]],
    pairs: dict[PathKey, PathKey],
    depth: int,
) -> Iterator[tuple[PathKey, PathKey, bool]]:
    """Yield the keys outside `pairs` whose last `depth` components agree.

    The third item is whether no other key of either side has that suffix.
    """
    for with_extension in True, False:
        paired_candidates = set(pairs.values())
        candidate_index = _index_suffixes(candidates, depth, with_extension)
        for suffix, name_keys in _index_suffixes(names, depth, with_extension).items():
            candidate_keys = candidate_index.get(suffix, [])
            is_unique = len(name_keys) == len(candidate_keys) == 1
            left = [key for key in name_keys if key not in pairs]
            right = [key for key in candidate_keys if key not in paired_candidates]
            complete_left = [key for key in left if len(key) == depth]
            complete_right = [key for key in right if len(key) == depth]
            if not left or not right:
                continue
            if complete_left or complete_right:
                left, right = complete_left or left, complete_right or right
                if len(left) > 1 or len(right) > 1:
                    raise _create_ambiguity_error(
                        [names[key][0] for key in left], [candidates[key][0] for key in right]
                    )
            if len(left) == len(right) == 1:
                yield left[0], right[0], is_unique


def _create_ambiguity_error(names: list[str], candidates: list[str]) -> InputError:
    fewer, more = sorted([names, candidates], key=len)
    return InputError(
        f"{fewer[0]} matches several recordings. Give its directory in the table:"
        f"{format_list(more, 5)}"
    )


class FileLocator:
    """Finds the files that a table lists, which may have been written on another system."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._listings: dict[Path, dict[str, str]] = {}

    def locate(self, name: str) -> Path:
        """Return the path of `name`, or its literal path if no file matches.

        Letter case and Unicode normal form may differ. An absolute path that does not exist is
        looked up below the directory, by its longest suffix that exists there.
        """
        literal_path = self.directory / os.path.expanduser(name)
        if os.path.exists(literal_path):
            return literal_path
        parts = name.split("/")
        suffix_starts = range(1, len(parts)) if is_absolute(name) else [0]
        paths = (self._find_path(parts[start:]) for start in suffix_starts)
        return next(filter(None, paths), literal_path)

    def _find_path(self, parts: list[str]) -> Path | None:
        path = self.directory
        for part in parts:
            entry = part if part in ("", ".", "..") else self._list_entries(path).get(_fold(part))
            if entry is None:
                return None
            path /= entry
        return path

    def _list_entries(self, directory: Path) -> dict[str, str]:
        """Map folded names to entries, except for those that several entries share."""
        if directory not in self._listings:
            entries = os.listdir(directory) if os.path.isdir(directory) else []
            counts = Counter(map(_fold, entries))
            self._listings[directory] = {_fold(e): e for e in entries if counts[_fold(e)] == 1}
        return self._listings[directory]


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
