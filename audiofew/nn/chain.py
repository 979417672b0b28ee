"""A complete model as one plain module, and its file format."""

import copy
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from audiofew.component import Component
from audiofew.errors import InputError
from audiofew.features import Features, Texture
from audiofew.nn.autocast import disable_autocast
from audiofew.nn.block import ConvBlock, concatenate_channels
from audiofew.nn.encoders import Encoder
from audiofew.nn.heads import Head
from audiofew.nn.pooling import Pooling
from audiofew.nn.tensor_file import write_tensor_file
from audiofew.nn.whitening import Whitening
from audiofew.utils.tensor_file import check_format, open_tensor_file

FORMAT_VERSION = 1
COMPONENT_CLASSES: dict[str, type[Component]] = {
    "features": Features,
    "encoder": Encoder,
    "pooling": Pooling,
    "head": Head,
    "whitening": Whitening,
    "texture": Texture,
}


class Chain(nn.Module):
    """features -> encoder -> pooling (-> whitening) -> head, with their fitted statistics.

    In evaluation mode, the `texture` of the whole clip is appended to the pooled vector before the
    whitening. Only the encoder runs in half precision; attention and distances use float32.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        features: Features,
        encoder: Encoder,
        pooling: Pooling,
        head: Head,
        whitening: Whitening | None = None,
        texture: Texture | None = None,
    ) -> None:
        super().__init__()
        encoder.check_band_count(features.bands)
        rate = encoder.waveform_rate
        if rate != (None if features.spectral else features.sample_rate):
            expected = f"Waveform, with a sample_rate of {rate}" if rate else "a spectrogram"
            raise InputError(f"This encoder's `features` must be {expected}.", "model.features")
        # Optimizer states in checkpoints depend on the order in which the submodules are assigned.
        self.whitening = whitening
        self.texture = texture
        self.features = features
        self.encoder = encoder
        self.pooling = pooling
        self.head = head
        self.register_buffer("mean", torch.zeros(features.planes, 1, 1))
        self.register_buffer("deviation", torch.ones(features.planes, 1, 1))
        self.trained_on: dict[str, Any] = {}
        """The dataset, classes and source recordings of the training data."""

    def forward(self, waveforms: Tensor) -> Tensor:
        """Embed (batch, samples) at the features' sample rate."""
        texture = self.texture(waveforms) if self.texture and not self.training else None
        return self.embed(self.standardize_features(self.features(waveforms)), texture=texture)

    def standardize_features(self, power: Tensor) -> Tensor:
        """Pad, compress and standardize stored (batch, bands, frames) into the encoder's input."""
        padding: Any = torch.sym_max(0, self.encoder.min_frames - power.shape[-1])
        power = F.pad(power, (0, padding))
        with disable_autocast(power.device):
            return (self.features.compress(power.float()) - self.mean) / self.deviation

    def embed(self, inputs: Tensor, whiten: bool = True, texture: Tensor | None = None) -> Tensor:
        """Map the encoder's input, and any stored texture, to the head's input."""
        return self.pool(self.encode(inputs), whiten, texture)

    def encode(self, inputs: Tensor) -> Tensor:
        """Run all per-frame computation. `pool` accepts any time slice of the result."""
        maps, *taps = self._split_taps(self.encoder(inputs).float())
        if not self.head.reads_maps:
            with disable_autocast(maps.device):
                maps = self.pooling.project_cells(maps)
        return concatenate_channels([maps, *taps]) if taps else maps

    def pool(self, encoded: Tensor, whiten: bool = True, texture: Tensor | None = None) -> Tensor:
        """Map the (batch, channels, bands, time) result of `encode` to the head's input."""
        maps, *taps = self._split_taps(encoded)
        with disable_autocast(maps.device):
            if self.head.reads_maps:
                weights = self.compute_cell_weights(encoded) * maps[0, 0].numel()
                return self.head.apply_weights(maps, weights)
            pooled = self.pooling(maps if self.pooling.reads_maps else maps.flatten(2))
            if taps:
                weights = self.compute_cell_weights(encoded).mean(dim=1).flatten(1)[:, None]
                pooled_taps = (weights @ taps[0].flatten(2).mT)[:, 0]
                pooled = torch.cat([pooled, pooled_taps], dim=1)
            if self.texture and texture is not None:
                pooled = torch.cat([pooled, self.texture.compress(texture)], dim=1)
            return self.whitening(pooled) if self.whitening and whiten else pooled

    def compute_time_attention(self, inputs: Tensor) -> Tensor:
        """Return the pooling's (batch, channels or 1, time) weights, which sum to one over time."""
        return self.compute_cell_weights(self.encode(inputs)).sum(dim=2)

    def compute_cell_weights(self, encoded: Tensor) -> Tensor:
        """Return the pooling's (batch, channels or 1, bands, time) weights of `encode`'s result."""
        maps = self._split_taps(encoded)[0]
        weights = self.pooling.weights(maps if self.pooling.reads_maps else maps.flatten(2))
        return weights.unflatten(2, maps.shape[2:])

    def _split_taps(self, maps: Tensor) -> Sequence[Tensor]:
        """Split the last layer's channels from those of the encoder's taps, if there are any."""
        if self.encoder.training or not self.encoder.taps:
            return [maps]
        tap_channels = sum(self.encoder.taps)
        return maps.split([maps.shape[1] - tap_channels, tap_channels], dim=1)

    @property
    def group_sizes(self) -> list[int]:
        """The sizes of an embedding's groups: the pooled vector, the taps and the texture's."""
        texture_sizes = self.texture.group_sizes if self.texture else ()
        return [self.pooling.channels, *self.encoder.taps, *texture_sizes]

    def drop_texture(self) -> Self:
        """Remove the texture, so that overlapping windows can share all computation but pooling."""
        if self.texture:
            self.texture = None
            if self.whitening:
                self.whitening = self.whitening.select_leading_groups(len(self.group_sizes))
        return self

    @torch.no_grad()
    def fit_standardization(self, clips: Iterable[Tensor]) -> None:
        """Estimate each plane's mean and deviation from training clips, each (bands, frames)."""
        if not self.features.spectral:
            return
        value_count = 0
        sums = torch.zeros(2, len(self.mean), dtype=torch.float64)
        for power in clips:
            values = self.features.compress(power[None])[0].flatten(1).double()
            value_count += values.shape[1]
            sums += torch.stack([values.sum(dim=1), values.square().sum(dim=1)]).cpu()
        mean, mean_square = (sums / value_count)[..., None, None]
        deviation = (mean_square - mean.square()).clamp_min(0).sqrt()
        self.mean.copy_(mean)
        self.deviation.copy_(torch.where(deviation > 1e-6, deviation, 1))

    def set_tuned(self, tuned: bool) -> Self:
        """Enable or disable the fused CPU kernels, which are equivalent to the plain layers."""
        for module in self.modules():
            if hasattr(module, "tuned"):
                module.tuned = tuned  # type: ignore[assignment]
        return self

    def copy_for_inference(self) -> Self:
        """Return a copy that shares the weights, has BatchNorm folded and compiles no kernels."""
        shared_tensors = {id(tensor): tensor for tensor in (*self.parameters(), *self.buffers())}
        chain = copy.deepcopy(self, memo=shared_tensors).eval().set_tuned(False)
        for module in list(chain.modules()):
            if isinstance(module, ConvBlock):
                module.fuse_batch_norm()
        return chain

    def _get_components(self) -> dict[str, Component]:
        components = {role: getattr(self, role) for role in COMPONENT_CLASSES}
        return {role: component for role, component in components.items() if component}

    def describe(self) -> dict[str, Any]:
        """Return each component's class name and constructor arguments as JSON values."""
        return {role: component.describe() for role, component in self._get_components().items()}

    @classmethod
    def rebuild(cls, description: dict[str, Any]) -> Self:
        """Create a chain with newly initialized weights from the result of `describe`."""
        components: dict[str, Any] = {
            role: COMPONENT_CLASSES[role].rebuild(component_description)
            for role, component_description in description.items()
        }
        return cls(**components)

    def check_serializable(self) -> None:
        """Raise an `InputError` if `rebuild` could not restore a component from its description."""
        for role, component in self._get_components().items():
            if names := component.find_unserializable_arguments():
                raise InputError(
                    f"The model cannot be saved, because its {role}, {type(component).__name__}, "
                    f"has arguments that are not JSON values: {', '.join(names)}. Pass numbers, "
                    "strings, lists or dicts, and create other objects in the constructor."
                )

    def save(self, path: Path | str) -> None:
        """Write the weights and the description as one safetensors file."""
        write_tensor_file(Path(path), *self.to_state())

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """Read a file written by `save`, or a recognizer's encoder. No code from the file is run."""
        with open_tensor_file(Path(path)) as (header, arrays):
            tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
            return cls.from_state(header, tensors)

    def to_state(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """Return the header and the tensors of a model file."""
        self.check_serializable()
        header = {"format": FORMAT_VERSION, "parts": self.describe(), "trained_on": self.trained_on}
        return header, self.state_dict()

    @classmethod
    def from_state(cls, header: dict[str, Any], tensors: dict[str, Tensor]) -> Self:
        """Create a chain in evaluation mode from the result of `to_state`.

        Tensors with a slash in their name belong to a recognizer, and are ignored.
        """
        check_format(header["format"], FORMAT_VERSION)
        with torch.random.fork_rng(devices=[]):  # initialization must not advance the caller's RNG
            chain = cls.rebuild(header["parts"])
        chain.load_state_dict({name: value for name, value in tensors.items() if "/" not in name})
        chain.trained_on = dict(header["trained_on"])
        return chain.eval()
