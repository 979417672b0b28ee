"""The base class of datasets."""

from abc import ABC, abstractmethod
from pathlib import Path

from audiofew.audio.reader import read_duration
from audiofew.audio.transform import WaveformTransform
from audiofew.datasets.download import Archive, download_dataset, read_archive_list
from audiofew.datasets.manifest import Manifest
from audiofew.datasets.splits import ClassSplit
from audiofew.errors import InputError, format_list
from audiofew.utils.filesystem import get_data_directory

DURATION_TOLERANCE = 0.2  # seconds


class Dataset(ABC):
    """A directory of labelled audio in its official layout."""

    name: str
    directory_name: str
    """Its default directory under `$AUDIOFEW_DATA`."""
    metadata: tuple[str, ...] = ()
    """The tables that the manifest is read from, relative to the root."""
    size: int | None = None
    """The official number of clips."""
    seconds: float | None = None
    """The duration of every clip, if all are equally long."""
    class_split: ClassSplit | None = None
    """The published split for episodes."""
    transforms: tuple[WaveformTransform, ...] = ()
    """Applied to each clip before feature extraction."""
    root_parameter = "root"
    """The DataModule's parameter that sets `root`, for error messages."""

    def __init__(self, root: Path | str | None = None) -> None:
        self.root = Path(root).expanduser() if root else get_data_directory() / self.directory_name

    @abstractmethod
    def manifest(self) -> Manifest:
        """Return the clips, in an order that does not depend on the file system."""

    def list_archives(self) -> list[Archive]:
        return read_archive_list(self.directory_name)

    def list_inputs(self) -> list[Path]:
        """Return the tables and audio directories on which a result depends."""
        return [self.root, *(self.root / name for name in self.metadata)]

    def get_split_sizes(self, class_count: int) -> tuple[int, int]:
        """Return how many of `class_count` classes are for validation and for testing."""
        if self.class_split:
            return len(self.class_split.validation), len(self.class_split.test)
        return max(2, round(class_count / 10)), max(2, round(class_count / 5))

    def describe_deviation(self, manifest: Manifest) -> str | None:
        """Describe how this copy differs from the official dataset, or return None."""
        if self.size not in (None, len(manifest)):
            return f"{len(manifest):,} clips, not {self.size:,}"
        if self.seconds is None:
            return None
        seconds = read_duration(manifest[0].path)
        is_altered = abs(seconds - self.seconds) > DURATION_TOLERANCE
        return f"clips of {seconds:.1f} s" if is_altered else None

    def get_fold_protocol(self, folds: list[int], test_fold: int) -> str:
        """Return the supervised protocol's name in the papers' tables."""
        return f"{len(folds)} folds"

    def prepare(self, may_download: bool = True) -> None:
        """Download the dataset if `root` is missing or empty, and check that its tables exist."""
        is_downloadable = may_download and hasattr(self, "directory_name")
        if is_downloadable and not any(self.root.glob("*")) and (archives := self.list_archives()):
            download_dataset(archives, self.root, self._check_download, self.root_parameter)
        for name in self.metadata:
            if not (self.root / name).is_file():
                raise InputError(
                    f"{self.name} is not in {self.root}: there is no {name}. Extract the dataset "
                    f"there, or name its directory with `{self.root_parameter}`. An empty or new "
                    "directory is filled by a download, unless `download` is false.",
                    parameter=[f"data.{self.root_parameter}", "data.download"],
                )

    def check_complete(self) -> None:
        """Raise an `InputError` if this copy lacks some of the official clips."""
        rows = self.manifest()
        missing_names = [row.path.name for row in rows if not row.path.is_file()]
        present_count = len(rows) - len(missing_names)
        expected_count = self.size or len(rows)
        if present_count != expected_count:
            details = f". It lacks:{format_list(missing_names, 5)}" if missing_names else ""
            raise InputError(
                f"{self.root} holds {present_count:,} of {self.name}'s {expected_count:,} "
                f"clips{details}"
            )

    def _check_download(self, root: Path) -> None:
        type(self)(root).check_complete()
