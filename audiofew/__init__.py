"""Recognises sounds from a few examples."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from audiofew.version import __version__ as __version__

_EXPORTS = {
    "audiofew.errors": ["InputError"],
    "audiofew.index.sound_index": ["Hit", "SoundIndex"],
    "audiofew.nn.chain": ["Chain"],
    "audiofew.recognizer": ["Prediction", "Recognizer"],
    "audiofew.review": ["Review"],
    "audiofew.datamodules": [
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
    ],
    "audiofew.models": [
        "FewShot",
        "HAPPi",
        "BaseTask",
        "MAML",
        "MCTACNN",
        "MetaCurvature",
        "ProtoFA",
        "ProtoHA",
        "ProtoIA",
        "ProtoNet",
        "Supervised",
        "SupervisedContrastive",
        "WholeClass",
        "WholeClassSupervised",
    ],
}
__all__ = [name for names in _EXPORTS.values() for name in names]

if TYPE_CHECKING:
    from audiofew.datamodules import *  # noqa: F403
    from audiofew.index.sound_index import *  # noqa: F403
    from audiofew.models import *  # noqa: F403
    from audiofew.recognizer import *  # noqa: F403
    from audiofew.review import *  # noqa: F403


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that `import audiofew` does not load torch."""
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'audiofew' has no attribute {name!r}")
