"""A trained chain's two stages, run by ONNX Runtime where possible and otherwise by torch."""

import threading
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any, NamedTuple, Self

import numpy as np

from audiofew.dsp.spectrogram import MelConfig
from audiofew.embedding.onnx_session import create_session
from audiofew.errors import InputError
from audiofew.utils.tensor_file import Arrays, Header, report_corruption, select_prefix

GRAPH_NAMES = "encode", "pool"
GRAPH_PREFIX = "graphs/"
FRAMES_PER_PASS, CONTEXT_FRAMES = 512, 4  # of the encoder's output


@dataclass(frozen=True)
class NetworkConfig:
    """What inference needs to know about a chain without building it.

    Attributes:
        stride: Input frames per output frame of the encoder.
        mel: The chain's spectrogram, or None if it has other features and takes a waveform.
        dynamic_range: If its features clip the power below a clip's peak, that ratio.
    """

    sample_rate: int
    dimension: int
    licence: str
    stride: int
    mel: MelConfig | None = None
    dynamic_range: float | None = None

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        config = cls(**fields)
        return replace(config, mel=MelConfig(**fields["mel"])) if fields["mel"] else config


class Stages(NamedTuple):
    """A backend's implementation of a chain.

    Attributes:
        encode: Maps (batch, bands, frames) mel power, or (batch, samples) if the chain has other
            features, to (batch, channels, bands, frames). Overlapping windows can share these.
        pool: Maps those to (batch, dimension) embeddings and (batch, frames) attention weights.
    """

    encode: Callable[[np.ndarray], np.ndarray]
    pool: Callable[[np.ndarray], Any]


def import_torch_backend(feature: str) -> ModuleType:
    """Import the module that runs chains on torch. Inference reaches torch only through here."""
    if find_spec("torch") is None:
        raise InputError(f"{feature} needs torch. Install audiofew with its dependencies.")
    return import_module("audiofew.export.torch_backend")


class Network:
    """The contents of a model file, with the ONNX graphs of its stages if they have been exported.

    The graphs hold no weights. They refer to `weights` by name, so both backends share one copy.

    Args:
        header: The header of the model file.
        name: Identifies the network in error messages.
        stages: A backend that is already loaded.
    """

    def __init__(
        self,
        config: NetworkConfig,
        header: Header,
        weights: Arrays,
        graphs: dict[str, bytes],
        name: str,
        stages: Stages | None = None,
    ) -> None:
        self.config, self.header, self.weights, self.graphs = config, header, weights, graphs
        self.name = name
        self._stages = stages
        self._lock = threading.Lock()

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        """Run `Stages.encode`. A long spectrogram is encoded in overlapping passes."""
        encode, stride = self._get_stages().encode, self.config.stride
        pass_size, context_size = FRAMES_PER_PASS * stride, CONTEXT_FRAMES * stride
        if self.config.mel is None or inputs.shape[-1] <= pass_size + context_size:
            return encode(inputs)
        if self.config.dynamic_range:  # the floor depends on the whole clip, not on the pass
            floor = inputs.max(axis=(1, 2), keepdims=True) / self.config.dynamic_range
            inputs = np.maximum(inputs, floor)
        outputs = []
        for start in range(0, inputs.shape[-1] - stride + 1, pass_size):
            context_start = max(0, start - context_size)
            frames = encode(inputs[..., context_start : start + pass_size + context_size])
            first_frame = (start - context_start) // stride
            outputs.append(frames[..., first_frame : first_frame + FRAMES_PER_PASS])
        return np.concatenate(outputs, axis=-1)

    def pool(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Run `Stages.pool`."""
        embeddings, attention = self._get_stages().pool(frames)
        return embeddings, attention

    def ensure_graphs(self) -> None:
        """Export the graphs if there are none yet. If that is impossible, a warning says why."""
        if not self.graphs and self.config.mel and find_spec("torch"):
            self.graphs = import_torch_backend(self.name).try_export_graphs(self)

    def to_state(self) -> tuple[Header, Arrays]:
        """Return a model file's contents and the graphs, without the names of the training files."""
        self.ensure_graphs()
        trained_on = self.header["trained_on"]
        header = {
            "format": self.header["format"],
            "parts": self.header["parts"],
            "trained_on": {key: value for key, value in trained_on.items() if key != "sources"},
            "network": asdict(self.config),
        }
        graph_arrays = {
            GRAPH_PREFIX + name: np.frombuffer(graph, np.uint8)
            for name, graph in self.graphs.items()
        }
        return header, self.weights | graph_arrays

    @classmethod
    def from_state(cls, header: Header, arrays: Arrays, name: str) -> Self:
        """Invert `to_state`."""
        config = NetworkConfig.from_dict(header["network"])
        graphs = {key: data.tobytes() for key, data in select_prefix(GRAPH_PREFIX, arrays).items()}
        model_header = {key: header[key] for key in ("format", "parts", "trained_on")}
        return cls(config, model_header, select_weights(arrays), graphs, name)

    def _get_stages(self) -> Stages:
        with self._lock:
            if self._stages is None:
                with report_corruption(self.name):
                    self._stages = self._load_stages()
            return self._stages

    def _load_stages(self) -> Stages:
        if self.graphs and find_spec("onnxruntime"):
            return create_onnx_stages(self.graphs, self.weights)
        return import_torch_backend("Its encoder").load_stages(self)


def select_weights(arrays: Arrays) -> Arrays:
    """Return the chain's own arrays. The names of all others contain a slash."""
    return {name: array for name, array in arrays.items() if "/" not in name}


def create_onnx_stages(graphs: dict[str, bytes], weights: Arrays) -> Stages:
    encode, pool = (create_session(graphs[name], weights) for name in GRAPH_NAMES)
    return Stages(
        encode=lambda inputs: encode.run(None, {"inputs": inputs})[0],
        pool=lambda frames: pool.run(None, {"frames": frames}),
    )
