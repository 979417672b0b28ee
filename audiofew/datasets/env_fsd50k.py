"""Env-FSD50K (Wang 2022, section 3.9), built from FSD50K (Fonseca et al. 2020, CC BY 4.0)."""

from importlib.resources import files

from audiofew.audio.padding import Pad
from audiofew.datasets.base import Dataset
from audiofew.datasets.manifest import Manifest, build_manifest, read_metadata
from audiofew.datasets.segments import SEGMENT_SECONDS, split_into_segments

OFFICIAL_CLIP_COUNT = 40_966 + 10_231


def read_leaf_classes() -> dict[str, bool]:
    """Map each FSD50K class without a subclass to whether it is environmental.

    A class that the AudioSet ontology lists only under human sounds or music is not.
    """
    lines = files(__package__).joinpath("fsd50k_leaves.tsv").read_text().splitlines()[1:]
    return {leaf: flag == "yes" for leaf, flag in map(str.split, lines)}


class EnvFSD50K(Dataset):
    """The clips of FSD50K whose only leaf label is environmental, in five-second segments."""

    name, directory_name = "Env-FSD50K", "FSD50K"
    metadata = ("FSD50K.ground_truth/dev.csv", "FSD50K.ground_truth/eval.csv")
    transforms = (Pad(SEGMENT_SECONDS),)

    def manifest(self) -> Manifest:
        is_environmental = read_leaf_classes()
        paths, labels = [], []
        self._listed_clip_count = 0
        for table_name, subset in zip(self.metadata, ("dev", "eval"), strict=True):
            table = read_metadata(self.root / table_name, ["fname", "labels"]).sort_values("fname")
            self._listed_clip_count += len(table)
            for clip_id, all_labels in zip(table.fname, table.labels, strict=True):
                leaves = [label for label in all_labels.split(",") if label in is_environmental]
                if len(leaves) == 1 and is_environmental[leaves[0]]:
                    paths.append(self.root / f"FSD50K.{subset}_audio/{clip_id}.wav")
                    labels += leaves
        sources = [f"freesound:{path.stem}" for path in paths]
        folds = [int(path.stem) % 5 + 1 for path in paths]
        return split_into_segments(build_manifest(paths, labels, sources, folds))

    def describe_deviation(self, manifest: Manifest) -> str | None:
        if self._listed_clip_count != OFFICIAL_CLIP_COUNT:
            return f"from {self._listed_clip_count:,} clips, not FSD50K's {OFFICIAL_CLIP_COUNT:,}"
        return None

    def get_split_sizes(self, class_count: int) -> tuple[int, int]:
        return (10, 20) if class_count >= 40 else super().get_split_sizes(class_count)
