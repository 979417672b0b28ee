"""The LightningDataModules."""

from audiofew.datamodules.base import AudioDataModule
from audiofew.datamodules.noise_esc50 import NoiseESC50DataModule
from audiofew.datamodules.requirements import DataRequirements
from audiofew.datamodules.standard import (
    DCASEDataModule,
    EnvFSD50KDataModule,
    ESC10DataModule,
    ESC50DataModule,
    FolderDataModule,
    FSDKaggle2018DataModule,
    NSynthDataModule,
    SpeechCommandsDataModule,
    SyntheticDataModule,
    UrbanSound8KDataModule,
)
from audiofew.datamodules.widened import WidenedESC50DataModule

__all__ = [
    "AudioDataModule",
    "DCASEDataModule",
    "DataRequirements",
    "ESC10DataModule",
    "ESC50DataModule",
    "EnvFSD50KDataModule",
    "FSDKaggle2018DataModule",
    "FolderDataModule",
    "NSynthDataModule",
    "NoiseESC50DataModule",
    "SpeechCommandsDataModule",
    "SyntheticDataModule",
    "UrbanSound8KDataModule",
    "WidenedESC50DataModule",
]
