"""Lists every shipped model and recipe as command-line arguments, on small generated data."""

from audiofew.experiment import configs
from audiofew.nn import heads

SMALL_DATA = [
    *("--data=SyntheticDataModule", "--data.classes=15", "--data.clips=8", "--data.seconds=1"),
    *("--data.val_classes=null", "--data.test_classes=null"),
]
SMALL_EPISODES = [
    *("--data.n_way=3", "--data.n_shot=2", "--data.test_queries=1", "--data.batch_size=8"),
    *("--data.episodes_per_epoch=4", "--data.test_episodes=40", "--data.val_episodes=20"),
]
OVERLAY_BASES = {
    "attentional_similarity": "chou_prototypical",
    "chou": "chou_siamese",
    "fast_supervised": "mcta",
    "mixup": "mcta",
    "no_augmentation": "mcta",
    "specaugment": "mcta",
}
NEEDS_PRETRAINED_MODEL = {"pretrained", "fine_tune"}
NEEDS_NOISE = {"happi", "pi"}


def list_model_arguments():
    """Return, by name, the arguments of each config, recipe and few-shot head."""
    cases = {}
    for config in configs.list_shipped_configs():
        directory, _, name = config.rpartition("/")
        if directory in ("", "recipes") and name not in NEEDS_PRETRAINED_MODEL:
            base = [f"--config={OVERLAY_BASES.get(name, 'proto_ha')}"] if directory else []
            data = [] if name in NEEDS_NOISE else SMALL_DATA
            cases[name] = [*base, f"--config={config}", *data, *SMALL_EPISODES]
    for name in heads.__all__:
        head = getattr(heads, name)
        is_base_class = head in (heads.Head, heads.PairHead)
        if not (is_base_class or issubclass(head, heads.Classifier) or head.reads_maps):
            cases[name] = [*cases["proto_net"], f"--model.head={name}"]
    return cases


MODEL_ARGUMENTS = list_model_arguments()
