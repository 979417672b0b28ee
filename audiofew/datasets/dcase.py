"""The development sets of DCASE task 1A (Heittola, Mesaros and Virtanen; non-commercial use)."""

from audiofew.datasets.base import Dataset
from audiofew.datasets.manifest import Manifest, build_manifest, read_metadata
from audiofew.utils.hashing import hash_json

TEST_FOLD = 1
TRAIN_FOLDS = 2, 3, 4, 5, 6


class DCASE2018(Dataset):
    """Ten acoustic scenes, in clips of ten seconds.

    Fold 1 is the official test part. The official training part is divided by location into folds 2
    to 6, so that one can serve for validation. Clips in neither part are in no fold.
    """

    name, directory_name = "DCASE 2018 1A", "TUT-urban-acoustic-scenes-2018-development"
    metadata = (
        "meta.csv",
        "evaluation_setup/fold1_train.txt",
        "evaluation_setup/fold1_evaluate.txt",
    )
    size, seconds = 8640, 10.0
    official_split_sizes = 6122, 2518

    def manifest(self) -> Manifest:
        table_path, *split_paths = (self.root / name for name in self.metadata)
        columns = "filename", "scene_label", "identifier"
        table = read_metadata(table_path, columns, sep="\t").sort_values("filename")
        # The header line, which only 2019 has, is read as a file name that matches no clip.
        train_names, test_names = (
            set(read_metadata(path, [0], sep="\t", header=None)[0]) for path in split_paths
        )

        def get_fold(name: str, location: str) -> int:
            if name in train_names:
                return TRAIN_FOLDS[int(hash_json(location), 16) % len(TRAIN_FOLDS)]
            return TEST_FOLD if name in test_names else 0

        return build_manifest(
            (self.root / name for name in table.filename),
            table.scene_label,
            "dcase:" + table.identifier,
            map(get_fold, table.filename, table.identifier),
        )

    def describe_deviation(self, manifest: Manifest) -> str | None:
        train_count = sum(row.fold in TRAIN_FOLDS for row in manifest)
        test_count = sum(row.fold == TEST_FOLD for row in manifest)
        if (train_count, test_count) != self.official_split_sizes:
            return f"{train_count:,} training and {test_count:,} test clips"
        return super().describe_deviation(manifest)

    def get_fold_protocol(self, folds: list[int], test_fold: int) -> str:
        return "official split" if test_fold == TEST_FOLD else "unofficial split"


class DCASE2019(DCASE2018):
    """The same scenes, from more cities."""

    name, directory_name = "DCASE 2019 1A", "TAU-urban-acoustic-scenes-2019-development"
    metadata = (
        "meta.csv",
        "evaluation_setup/fold1_train.csv",
        "evaluation_setup/fold1_evaluate.csv",
    )
    size, official_split_sizes = 14_400, (9185, 4185)
