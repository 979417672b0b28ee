"""Pretrained encoders, loaded through `transformers`."""

import math
import re
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from audiofew.errors import InputError
from audiofew.nn.encoders.base import Encoder
from audiofew.utils.dependencies import require_modules


class Pretrained(Encoder):
    """The audio encoder of AST, CLAP, Whisper or wav2vec 2.0. It requires `Waveform` features.

    Args:
        planes: Number of input planes.
        source: A directory, or a name on the Hugging Face Hub such as openai/whisper-tiny.
        frozen: Exclude its weights from training. Otherwise they are fine-tuned.
        layers: Use only this many of its first layers. CLAP cannot be truncated.
        blueprint: The architecture as a saved model stores it, so that loading needs no `source`.
    """

    def __init__(
        self,
        planes: int,
        source: str,
        frozen: bool = True,
        layers: int | None = None,
        blueprint: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        require_modules(f"The pretrained encoder {source}", "transformers", extra="pretrained")
        from audiofew.nn.encoders import adapters

        if blueprint:
            self.family = adapters.build_adapter(blueprint)
            self.licence = blueprint["licence"]
        else:
            self.family = adapters.load_adapter(source, layers)
            self.licence = _read_licence(source)
        self.channels = self.family.channels
        self.waveform_rate = self.family.sample_rate
        self.frozen = frozen
        self.family.requires_grad_(not frozen).train(not frozen)
        for parameter in self.family.get_unused_parameters():
            parameter.requires_grad_(False)  # DDP requires a gradient for every trainable parameter

    def describe(self) -> dict[str, Any]:
        blueprint = self.family.blueprint | {"licence": self.licence}
        return self.redact_description(super().describe() | {"blueprint": blueprint})

    @classmethod
    def redact_description(cls, description: dict[str, Any]) -> dict[str, Any]:
        source = description["source"]
        redacted = description | {"source": _redact_path(source)}
        if blueprint := description["blueprint"]:
            licence = blueprint["licence"].replace(source, redacted["source"])
            redacted["blueprint"] = blueprint | {"licence": licence}
        return redacted

    @classmethod
    def from_saved_arguments(cls, arguments: dict[str, Any]) -> Self:
        if not arguments.get("blueprint"):  # loading a file must never start a download
            raise InputError("Its pretrained encoder is not described.")
        return cls(**arguments)

    def train(self, mode: bool = True) -> Self:
        return super().train(mode and not self.frozen)

    def forward(self, inputs: Tensor) -> Tensor:
        waveforms = inputs[:, 0].mT.flatten(1)
        segment_count = math.ceil(waveforms.shape[1] / self.family.max_samples)
        segments = waveforms.tensor_split(segment_count, dim=1)
        frames = torch.cat([self.family(segment) for segment in segments], dim=1)
        return frames.mT[:, :, None]


def _redact_path(source: str) -> str:
    return f".../{Path(source).name}" if Path(source).is_absolute() else source


def _read_licence(source: str) -> str:
    from transformers.utils import cached_file

    try:
        model_card = Path(cached_file(source, "README.md") or "").read_text("utf-8", "replace")
    except OSError:
        model_card = ""
    match = re.search(r"^license: *(\S.*)", model_card, re.MULTILINE)
    licence = match[1].strip() if match else "not stated"
    return f"{licence} (see the model card of {_redact_path(str(source))})"
