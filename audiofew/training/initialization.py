"""Starts a run from the encoder and pooling of an earlier one."""

from pathlib import Path

from audiofew.datamodules.partition import Subset, anonymize_sources
from audiofew.errors import InputError, format_list
from audiofew.nn.chain import Chain

SHARED_COMPONENTS = "features", "encoder", "pooling"


def load_initial_weights(chain: Chain, path: Path, training_subset: Subset) -> None:
    """Copy the encoder's and the pooling's weights from the model file at `path` into `chain`.

    Raises:
        InputError: The file has other components, or was trained on other data than
            `training_subset`, which could include this run's test data.
    """
    source = Chain.load(path)
    saved, current = source.describe(), chain.describe()
    differences = [
        f"{role}: {saved[role]}, not {current[role]}"
        for role in SHARED_COMPONENTS
        if saved[role] != current[role]
    ]
    if differences:
        message = f"init_from={path} has other components:{format_list(differences)}"
        raise InputError(message, "init_from")
    training_sources = set(anonymize_sources(training_subset.sources))
    has_same_classes = source.trained_on.get("classes") == training_subset.classes
    if not has_same_classes or not training_sources.issuperset(source.trained_on["sources"]):
        raise InputError(
            f"init_from={path} was trained on other classes or recordings than this run's training "
            "split. Give both runs the same dataset, split and fold.",
            "init_from",
        )
    chain.encoder.load_state_dict(source.encoder.state_dict())
    chain.pooling.load_state_dict(source.pooling.state_dict())
