"""A format 1 description gives the released outputs, also for components with newer options.

release_outputs.json holds what the first release described and computed for these weights and clips.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from audiofew import Chain
from audiofew.component import complete_description
from audiofew.nn.heads import Matching

RELEASE_OUTPUTS = json.loads(Path(__file__).with_name("release_outputs.json").read_text())


def fill_weights(chain):
    rng = np.random.default_rng(0)
    for name, tensor in sorted(chain.state_dict().items()):
        if tensor.ndim > 1 and "." in name:
            values = rng.normal(0, (2 / tensor[0].numel()) ** 0.5, tensor.shape)
            tensor.copy_(torch.from_numpy(values))
        elif name.endswith("bias"):
            tensor.fill_(0.1)


def generate_sweeps():
    time = np.arange(16000) / 16000
    noise = np.random.default_rng(0).normal(0, 0.01, (6, len(time)))
    sweeps = np.sin(2 * np.pi * np.outer(np.arange(1, 7) * 500, time**2))
    return torch.from_numpy(0.3 * sweeps * (time % 0.4 < 0.2) + noise).float()


@pytest.mark.parametrize("name", RELEASE_OUTPUTS)
@torch.no_grad()
def test_format_1_description_gives_released_logits(name):
    released = RELEASE_OUTPUTS[name]
    chain = Chain.rebuild(released["parts"]).eval()
    shapes = {key: list(tensor.shape) for key, tensor in chain.state_dict().items()}
    assert shapes == released["state_shapes"]
    completed = {role: complete_description(part) for role, part in released["parts"].items()}
    assert completed == chain.describe()

    fill_weights(chain)
    embeddings = chain(generate_sweeps())
    logits = chain.head(embeddings[:4].unflatten(0, (1, 2, 2)), embeddings[None, 4:])
    torch.testing.assert_close(logits[0], torch.tensor(released["logits"]), rtol=2e-4, atol=0)


def test_format_1_description_differs_from_component_with_new_option():
    released = complete_description(RELEASE_OUTPUTS["Matching"]["parts"]["head"])
    assert released != Matching(4, scale=10).describe()
