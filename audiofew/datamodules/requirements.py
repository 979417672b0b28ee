"""What a model requires of its data."""

from dataclasses import dataclass, field

from audiofew.augment import Augmentation, Perturb
from audiofew.features import Features, LogMel, Texture


@dataclass(frozen=True)
class DataRequirements:
    """The only thing that a DataModule knows of a model. The defaults are those of `FewShot`."""

    features: Features = field(default_factory=LogMel)
    augment: Augmentation = field(default_factory=Perturb)
    texture: Texture | None = None
    is_few_shot: bool = True
    """Whether to split by class, rather than by fold."""
    is_episodic: bool = True
    """Whether to train on episodes, rather than on shuffled batches."""
    needs_noisy_pairs: bool = False
    """Whether each training clip comes with its noisy version."""
    trained_classes: tuple[str, ...] = ()
    """The classes that the model has been trained on so far."""
    trained_dataset: str = ""

    def list_differences(self, other: "DataRequirements", for_training: bool) -> list[str]:
        """Return the fields in which batches that were built for `other` are not valid for these."""
        names = ["features", "texture", "is_few_shot"]
        if for_training:
            names += ["augment", "is_episodic", "needs_noisy_pairs"]
        return [name for name in names if not _is_equal(getattr(self, name), getattr(other, name))]


def _is_equal(first: object, second: object) -> bool:
    if first is second:
        return True
    components = Features | Augmentation
    if isinstance(first, components) and isinstance(second, components):
        return first.describe() == second.describe()
    return first == second
