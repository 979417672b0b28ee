"""The classifier's settings that depend on the encoder."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from audiofew.embedding.base import Embedder
from audiofew.embedding.combined import CombinedEmbedder
from audiofew.embedding.pretrained import CLAP, WHISPER, PretrainedEmbedder


class ClassifierConfig(NamedTuple):
    """Settings for the cosines that one kind of encoder gives.

    Attributes:
        prior_cosine: Between two examples of a class.
        cosine_weight: How much the cosine to the nearest example counts in the familiarity, beside
            its ratio to the typical one.
        familiarity_threshold: Below it a sound is unknown.
        single_example_factor: Of the sharpness, for classes that leave-one-out cannot test.
    """

    prior_cosine: float
    cosine_weight: float
    familiarity_threshold: float
    gate_sharpness: float
    prior_sharpness: float
    single_example_factor: float


# Chosen on held-out ESC-50 classes, and on the development clips of benchmarks/own_sounds.py.
CHAIN_CONFIG = ClassifierConfig(0.3, 0.0, 0.62, 18.0, 6.0, 0.7)
# Chosen on the development parts of benchmarks/encoder_collections.py. BirdNET's serves all others.
DEFAULT_PRETRAINED_CONFIG = ClassifierConfig(0.45, 2.0, 0.8, 15.0, 8.0, 1.0)
PRETRAINED_CONFIGS = {
    CLAP: ClassifierConfig(0.48, 2.0, 1.25, 12.0, 7.0, 0.9),
    WHISPER: ClassifierConfig(0.55, 2.0, 1.12, 20.0, 12.0, 1.6),
}


def get_classifier_config(embedder: Embedder) -> ClassifierConfig:
    if isinstance(embedder, CombinedEmbedder):
        configs = [get_classifier_config(member.embedder) for member in embedder.members]
        return average_configs(configs, [member.weight for member in embedder.members])
    if isinstance(embedder, PretrainedEmbedder):
        return PRETRAINED_CONFIGS.get(embedder.config.frontend, DEFAULT_PRETRAINED_CONFIG)
    return CHAIN_CONFIG


def average_configs(
    configs: Sequence[ClassifierConfig], weights: Sequence[float]
) -> ClassifierConfig:
    return ClassifierConfig(*np.average(configs, axis=0, weights=weights).tolist())
