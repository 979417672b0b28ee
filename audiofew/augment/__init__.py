"""Augmentations of training clips. They are never applied to validation or test clips."""

from audiofew.augment.base import Augmentation, Roll
from audiofew.augment.perturb import Perturb
from audiofew.augment.specaugment import SpecAugment
from audiofew.augment.traditional import Traditional

__all__ = ["Augmentation", "Perturb", "Roll", "SpecAugment", "Traditional"]
