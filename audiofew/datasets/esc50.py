"""ESC-50 and ESC-10 (Piczak 2015, CC BY-NC 3.0)."""

import pandas as pd

from audiofew.datasets.base import Dataset
from audiofew.datasets.manifest import Manifest, build_manifest, read_metadata
from audiofew.datasets.splits import ClassSplit


class ESC50(Dataset):
    """2,000 environmental sounds of five seconds, in 50 classes and five folds."""

    name = directory_name = "ESC-50"
    metadata = ("meta/esc50.csv",)
    size, seconds = 2000, 5.0
    class_split: ClassSplit | None = ClassSplit(  # that of Chou et al. 2019, the only one published
        train=[],
        validation=["breathing", "clock_alarm", "coughing", "crackling_fire", "hen"],
        test=[
            *("airplane", "church_bells", "cow", "crow", "dog", "engine", "glass_breaking"),
            *("sneezing", "thunderstorm", "vacuum_cleaner"),
        ],
    )

    def read_table(self) -> pd.DataFrame:
        columns = "filename", "fold", "category", "esc10", "src_file"
        return read_metadata(self.root / self.metadata[0], columns).sort_values("filename")

    def manifest(self) -> Manifest:
        table = self.read_table()
        return build_manifest(
            (self.root / "audio" / name for name in table.filename),
            table.category,
            "freesound:" + table.src_file,
            map(int, table.fold),
        )


class ESC10(ESC50):
    """The ten classes of ESC-50 that are marked `esc10`, from the same directory."""

    name = "ESC-10"
    size = 400
    class_split = None

    def read_table(self) -> pd.DataFrame:
        table = super().read_table()
        return table[table.esc10.str.lower() == "true"]

    def get_split_sizes(self, class_count: int) -> tuple[int, int]:
        return 2, 3
