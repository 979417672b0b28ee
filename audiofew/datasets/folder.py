"""The user's own clips: one directory per class, or a table."""

import logging
from pathlib import Path

from audiofew.annotations.clips import ListedClip, read_clip_table
from audiofew.annotations.labels import decode_file_name, unify_labels
from audiofew.audio.reader import read_header
from audiofew.audio.search import find_class_clips, is_searched_directory
from audiofew.datasets.base import Dataset
from audiofew.datasets.manifest import Manifest, Row
from audiofew.datasets.splits import assign_folds
from audiofew.errors import InputError

logger = logging.getLogger(__name__)


class Folder(Dataset):
    """Clips of any length. Without a `source` column, each file is its own source recording."""

    def __init__(self, root: Path | str | None = None) -> None:
        if not root or not Path(root).expanduser().exists():
            raise InputError(
                f"`root` must name your class directories or CSV, but is {root}.",
                parameter="data.root",
            )
        super().__init__(root)
        self.name = f"own clips in {self.root.resolve().name}"

    def prepare(self, may_download: bool = True) -> None:
        """Do nothing, as there is nothing to download."""

    def manifest(self) -> Manifest:
        rows = _list_class_directories(self.root) if self.root.is_dir() else _read_table(self.root)
        return rows if any(row.fold for row in rows) else assign_folds(rows)

    def list_inputs(self) -> list[Path]:
        listed_paths = [] if self.root.is_dir() else sorted({row.path for row in self.manifest()})
        return [self.root, *listed_paths]

    def get_split_sizes(self, class_count: int) -> tuple[int, int]:
        validation_count, test_count = super().get_split_sizes(class_count)
        return validation_count if class_count >= 6 else 0, test_count


def _list_class_directories(root: Path) -> Manifest:
    relative_paths = find_class_clips(root)
    directory_names = [path.parts[0] for path in relative_paths]
    class_directories = set(directory_names)
    for path in sorted(root.iterdir()):
        if (
            path.name not in class_directories
            and path.is_dir()
            and is_searched_directory(path.name)
        ):
            logger.warning("%s holds no audio, so it is not a class.", path)
    spellings = list(map(decode_file_name, directory_names))
    labels = unify_labels(spellings)
    return [
        Row(root / path, labels[spelling], f"file:{path.as_posix()}")
        for path, spelling in zip(relative_paths, spellings, strict=True)
    ]


def _read_table(path: Path) -> Manifest:
    rows = [_convert_clip(clip, path) for clip in read_clip_table(path)]
    return sorted(rows, key=lambda row: (row.label, row.path, row.start))


def _convert_clip(clip: ListedClip, table_path: Path) -> Row:
    if clip.channel is not None and read_header(clip.path).channel_count > 1:
        raise InputError(
            f"{table_path}, line {clip.line}: it selects channel {clip.channel} of {clip.name}, but "
            "training mixes all channels. Save the channel as a mono file, or remove the column."
        )
    source = clip.source or f"file:{Path(clip.name).as_posix()}"
    return Row(clip.path, clip.label, source, clip.fold, clip.start, clip.end)
