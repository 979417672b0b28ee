"""UrbanSound8K (Salamon, Jacoby and Bello 2014, CC BY-NC 3.0)."""

from audiofew.audio.padding import Pad
from audiofew.datasets.base import Dataset
from audiofew.datasets.manifest import Manifest, build_manifest, read_metadata


class UrbanSound8K(Dataset):
    """8,732 urban sounds of up to four seconds, in ten classes and ten official folds."""

    name = directory_name = "UrbanSound8K"
    metadata = ("metadata/UrbanSound8K.csv",)
    size = 8732
    transforms = (Pad(4.0, centred=True),)

    def manifest(self) -> Manifest:
        columns = "slice_file_name", "fsID", "fold", "class"
        table = read_metadata(self.root / self.metadata[0], columns).sort_values("slice_file_name")
        return build_manifest(
            (self.root / name for name in "audio/fold" + table.fold + "/" + table.slice_file_name),
            table["class"],
            "freesound:" + table.fsID,
            map(int, table.fold),
        )
