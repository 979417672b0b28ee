"""Pins each named model's parameter count to that of the papers."""

import pytest

from audiofew import ProtoFA, ProtoHA, ProtoIA, ProtoNet
from audiofew.cli.training_parser import parse_request

BACKBONE_COUNT = 1_182_336
LINEAR_COUNT = 384 * 385
BATCH_NORM_COUNT = 2 * 384
ATTENTIONAL_SIMILARITY_COUNT = 1_327_104
CHOU_COUNTS = {
    "siamese": BACKBONE_COUNT,
    "matching": BACKBONE_COUNT,
    "prototypical": BACKBONE_COUNT,
    "relation": 4_788_609,
    "sen": 1_618_497,
}
SUPERVISED_COUNTS = {
    "mcta": 1_469_810,
    "mcta_single_channel": 1_469_810,
    "mcta_non_attention": 1_469_810,
    "senet": 977_810,
    "cbam": 977_909,
    "ts_cnn10": 4_977_542,
    "atrous_cnn": 4_358_820,
}


def count_parameters(model):
    return sum(parameter.numel() for parameter in model.parameters())


def count_config_parameters(*config_names):
    model = parse_request("fit", [f"--config={name}" for name in config_names]).model
    if not model.is_few_shot:
        model.set_training_classes([str(index) for index in range(50)])
    return count_parameters(model)


@pytest.mark.parametrize(
    ("model_class", "attention_count"),
    [
        (ProtoNet, 0),
        (ProtoIA, LINEAR_COUNT),
        (ProtoFA, 2 * LINEAR_COUNT + BATCH_NORM_COUNT),
        (ProtoHA, 3 * LINEAR_COUNT + BATCH_NORM_COUNT),
    ],
)
def test_prototypical_model_has_published_count(model_class, attention_count):
    assert count_parameters(model_class().chain) == BACKBONE_COUNT + attention_count


@pytest.mark.parametrize("head", CHOU_COUNTS)
def test_chou_config_has_published_count(head):
    assert count_config_parameters(f"chou_{head}") == CHOU_COUNTS[head]
    count_with_attention = count_config_parameters(f"chou_{head}", "attentional_similarity")
    assert count_with_attention == CHOU_COUNTS[head] + ATTENTIONAL_SIMILARITY_COUNT


@pytest.mark.parametrize("name", SUPERVISED_COUNTS)
def test_supervised_config_has_published_count(name):
    assert count_config_parameters(name) == SUPERVISED_COUNTS[name]


@pytest.mark.parametrize("name", ["proto_net", "proto_ia", "proto_fa", "proto_ha"])
def test_pi_model_adds_no_parameters(name):
    count = count_config_parameters(name)
    assert count_config_parameters(name, "pi") == count
    assert (count == count_config_parameters("happi")) == (name == "proto_ha")
