"""The components' options, from Python and through the command line."""

from functools import partial

import pytest
from helpers import SHORT_RUN, TINY_DATA, read_results, run_cli, run_fit

from audiofew import InputError
from audiofew.augment import Perturb, SpecAugment
from audiofew.features import IMFogram, LogMel
from audiofew.nn import heads


@pytest.mark.parametrize(
    ("create_component", "option", "value"),
    [
        (LogMel, "features.hop", 0),
        (LogMel, "features.compression", "log"),
        (IMFogram, "features.smoothing", -1),
        (IMFogram, "features.frequency_scale", "log"),
        (Perturb, "augment.crop", 0),
        (SpecAugment, "augment.warp", -1),
        (partial(heads.Matching, 4), "head.aggregation", "mean"),
        (partial(heads.Relation, 4), "head.global_pool", "average"),
        (partial(heads.TIM, 4), "head.scale", float("nan")),
        (partial(heads.InstanceAttention, 4), "head.equation", 3.7),
    ],
)
def test_invalid_argument_error_names_option_and_value(create_component, option, value):
    with pytest.raises(InputError) as error:
        create_component(**{option.partition(".")[2]: value})
    assert error.value.format_with_options().startswith(f"--model.{option} {value} is invalid")


@pytest.mark.parametrize(
    ("head", "evaluation"),
    [("SimpleShot", "inductive"), ("FEAT", "inductive"), ("LaplacianShot", "transductive")],
)
def test_crnn_with_head_trains_and_checkpoint_reproduces_results(head, evaluation):
    model_options = (
        "--model.encoder=CRNN",
        "--model.encoder.channels=4",
        "--model.pooling=LastFrame",
    )
    options = *model_options, f"--model.head={head}", *TINY_DATA, *SHORT_RUN
    results = run_fit("--config=chou_prototypical", *options)
    assert results["evaluation"] == evaluation
    run_cli("test", "--ckpt_path=run/checkpoints/best.ckpt", *SHORT_RUN[:2], "--output=retest")
    assert read_results("retest")["test"] == results["test"]
