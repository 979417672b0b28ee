"""Speech Commands, version 0.02 (Warden 2018, CC BY 4.0)."""

from pathlib import PurePosixPath

from audiofew.audio.padding import Pad
from audiofew.audio.search import find_audio
from audiofew.datasets.base import Dataset
from audiofew.datasets.manifest import Manifest, Row, read_metadata
from audiofew.datasets.splits import get_metaaudio_split_sizes

TEST_FOLD, VALIDATION_FOLD, TRAIN_FOLD = 1, 2, 3
NOISE_DIRECTORY = "_background_noise_"


class SpeechCommands(Dataset):
    """35 spoken words of up to a second. Folds 1 to 3 are the test, validation and training sets."""

    name, directory_name = "Speech Commands", "speech_commands_v0.02"
    metadata = ("testing_list.txt", "validation_list.txt")
    size = 105_829
    transforms = (Pad(1.0),)

    def manifest(self) -> Manifest:
        folds = {}
        for table_name, fold in zip(self.metadata, (TEST_FOLD, VALIDATION_FOLD), strict=True):
            for name in read_metadata(self.root / table_name, [0], header=None)[0]:
                path = PurePosixPath(name)
                folds[path.parent.name, path.stem] = fold
        rows = []
        for audio_path in find_audio(self.root):
            word = audio_path.parent.name
            if word != NOISE_DIRECTORY and audio_path.parent != self.root:
                speaker = audio_path.stem.partition("_nohash_")[0]
                fold = folds.get((word, audio_path.stem), TRAIN_FOLD)
                rows.append(Row(audio_path, word, f"speech_commands:{speaker}", fold))
        return rows

    def get_split_sizes(self, class_count: int) -> tuple[int, int]:
        return get_metaaudio_split_sizes(class_count)

    def get_fold_protocol(self, folds: list[int], test_fold: int) -> str:
        return "official split" if test_fold == TEST_FOLD else "unofficial split"
