"""FSDKaggle2018 (Fonseca et al. 2018; each clip has its own Creative Commons licence)."""

from audiofew.audio.padding import Pad
from audiofew.datasets.base import Dataset
from audiofew.datasets.manifest import Manifest, build_manifest, read_metadata
from audiofew.datasets.segments import SEGMENT_SECONDS, split_into_segments
from audiofew.datasets.splits import get_metaaudio_split_sizes

OFFICIAL_CLIP_COUNT = 9_473 + 1_600
TEST_FOLD = 1
TRAIN_FOLDS = 2, 3, 4, 5, 6


class FSDKaggle2018(Dataset):
    """Freesound clips of 41 classes, in five-second segments.

    Fold 1 is the official test set, and folds 2 to 6 divide the training set. Episodes draw from both,
    as in MetaAudio.
    """

    name = directory_name = "FSDKaggle2018"
    metadata = (
        "FSDKaggle2018.meta/train_post_competition.csv",
        "FSDKaggle2018.meta/test_post_competition_scoring_clips.csv",
    )
    transforms = (Pad(SEGMENT_SECONDS),)

    def manifest(self) -> Manifest:
        rows = []
        for table_name, subset in zip(self.metadata, ("train", "test"), strict=True):
            table = read_metadata(self.root / table_name, ["fname", "label", "freesound_id"])
            table = table.sort_values("fname")
            folds = TRAIN_FOLDS if subset == "train" else (TEST_FOLD,)
            rows += build_manifest(
                (self.root / f"FSDKaggle2018.audio_{subset}" / name for name in table.fname),
                table.label,
                "freesound:" + table.freesound_id,
                [folds[int(freesound_id) % len(folds)] for freesound_id in table.freesound_id],
            )
        return split_into_segments(rows)

    def describe_deviation(self, manifest: Manifest) -> str | None:
        clip_count = len({row.path for row in manifest})
        is_official = clip_count == OFFICIAL_CLIP_COUNT
        return None if is_official else f"{clip_count:,} clips, not {OFFICIAL_CLIP_COUNT:,}"

    def get_split_sizes(self, class_count: int) -> tuple[int, int]:
        return get_metaaudio_split_sizes(class_count)

    def get_fold_protocol(self, folds: list[int], test_fold: int) -> str:
        return "official split, by segment" if test_fold == TEST_FOLD else "unofficial split"
