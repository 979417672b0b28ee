"""The DataModules that only name their dataset."""

from typing import Any, Literal

from audiofew.datamodules.base import AudioDataModule
from audiofew.datasets.base import Dataset
from audiofew.datasets.dcase import DCASE2018, DCASE2019
from audiofew.datasets.env_fsd50k import EnvFSD50K
from audiofew.datasets.esc50 import ESC10, ESC50
from audiofew.datasets.folder import Folder
from audiofew.datasets.fsdkaggle2018 import FSDKaggle2018
from audiofew.datasets.nsynth import NSynth
from audiofew.datasets.speech_commands import SpeechCommands
from audiofew.datasets.synthetic import Synthetic
from audiofew.datasets.urbansound8k import UrbanSound8K


class ESC50DataModule(AudioDataModule):
    """ESC-50. Its standard class split is the 35/5/10 of Chou et al. 2019."""

    dataset_class = ESC50


class ESC10DataModule(AudioDataModule):
    """The ESC-10 subset of ESC-50."""

    dataset_class = ESC10


class SyntheticDataModule(AudioDataModule):
    """Generated sounds, which need no download.

    Args:
        classes: Number of classes.
        clips: Clips per class.
        seconds: Length of a clip.
    """

    def __init__(
        self, classes: int = 30, clips: int = 20, seconds: float = 2.0, **options: Any
    ) -> None:
        super().__init__(**options)
        self.dataset_shape = classes, clips, seconds

    def create_dataset(self) -> Dataset:
        return Synthetic(self.root, *self.dataset_shape)


class UrbanSound8KDataModule(AudioDataModule):
    """UrbanSound8K, with each clip padded equally on both sides to four seconds."""

    dataset_class = UrbanSound8K


class DCASEDataModule(AudioDataModule):
    """DCASE task 1A. Fold 1 is the official test part.

    Args:
        year: Which development set.
    """

    def __init__(self, year: Literal[2018, 2019] = 2019, **options: Any) -> None:
        super().__init__(**options)
        self.year = year

    def create_dataset(self) -> Dataset:
        return {2018: DCASE2018, 2019: DCASE2019}[self.year](self.root)


class EnvFSD50KDataModule(AudioDataModule):
    """The single-label environmental clips of FSD50K, in segments of five seconds."""

    dataset_class = EnvFSD50K


class NSynthDataModule(AudioDataModule):
    """NSynth, with one class per instrument."""

    dataset_class = NSynth


class FSDKaggle2018DataModule(AudioDataModule):
    """FSDKaggle2018, in segments of five seconds. Fold 1 is the official test set."""

    dataset_class = FSDKaggle2018


class SpeechCommandsDataModule(AudioDataModule):
    """Speech Commands 0.02. Folds 1 and 2 are the official test and validation sets."""

    dataset_class = SpeechCommands


class FolderDataModule(AudioDataModule):
    """Your own clips. The root is a directory of class directories, or a CSV of path and label.

    The CSV may also have the columns source, fold, start and end.
    """

    dataset_class = Folder
    adapts_query_count = True
