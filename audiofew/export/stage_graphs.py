"""Exports the two stages of a chain as ONNX graphs that hold no weights."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import torch
from torch import Tensor, nn

from audiofew.embedding.network import GRAPH_NAMES, Network, create_onnx_stages
from audiofew.embedding.onnx_session import get_weight_location
from audiofew.errors import InputError
from audiofew.nn.chain import Chain
from audiofew.utils.cache import read_cached_bytes, write_cached_bytes
from audiofew.utils.dependencies import require_modules
from audiofew.utils.hashing import hash_json
from audiofew.version import __version__

OPSET_VERSION = 20
MAX_RELATIVE_ERROR = 1e-3
TRACED_SHAPE, CHECKED_SHAPES = (2, 9), ((1, 1), (3, 23))  # clips and encoder frames


class EncodeStage(nn.Module):
    """`Stages.encode` in torch."""

    def __init__(self, chain: Chain, takes_power: bool = True) -> None:
        super().__init__()
        self.chain, self.takes_power = chain, takes_power

    def forward(self, inputs: Tensor) -> Tensor:
        power = inputs if self.takes_power else self.chain.features(inputs)
        return self.chain.encode(self.chain.standardize_features(power))


class PoolStage(nn.Module):
    """`Stages.pool` in torch."""

    def __init__(self, chain: Chain) -> None:
        super().__init__()
        self.chain = chain

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        return self.chain.pool(frames), self.chain.compute_cell_weights(frames).mean(dim=(1, 2))


def get_graphs(chain: Chain, network: Network) -> dict[str, bytes]:
    """Return the result of `export_graphs`, from the cache if this architecture has been exported."""
    require_modules("Exporting", "onnxruntime")
    key = hash_json([network.header["parts"], __version__, torch.__version__])
    graphs = {name: read_cached_bytes("graphs", f"{key}.{name}") or b"" for name in GRAPH_NAMES}
    with suppress(Exception):  # a user's component may have been edited in any way since
        if all(graphs.values()) and _measure_error(graphs, network) <= MAX_RELATIVE_ERROR:
            return graphs
    graphs = export_graphs(chain, network)
    for name, graph in graphs.items():
        write_cached_bytes("graphs", f"{key}.{name}", graph)
    return graphs


def export_graphs(chain: Chain, network: Network) -> dict[str, bytes]:
    """Return the graphs of `chain`, after checking them against `network` on other shapes.

    Raises:
        InputError: A library is missing, or the chain cannot be exported faithfully.
    """
    require_modules("Exporting", "onnxruntime")
    require_modules("Exporting", "onnx", "onnxscript", extra="onnx")
    power = _generate_power(network, *TRACED_SHAPE)
    try:
        graphs = {
            "encode": _export_stage(EncodeStage(chain), {"inputs": power}, ["frames"]),
            "pool": _export_stage(
                PoolStage(chain), {"frames": network.encode(power)}, ["embeddings", "attention"]
            ),
        }
        error = _measure_error(graphs, network)
    except Exception as cause:  # a user's component may fail to trace in any way
        summary = str(cause).partition("\n")[0]
        raise InputError(f"The encoder cannot be exported to ONNX ({summary}).") from cause
    if not error <= MAX_RELATIVE_ERROR:
        raise InputError(f"The encoder's ONNX graphs have a relative error of {error:.2g}.")
    return graphs


def _generate_power(network: Network, clip_count: int, frame_count: int) -> np.ndarray:
    assert network.config.mel is not None
    stride = network.config.stride
    shape = clip_count, network.config.mel.band_count, (frame_count + 1) * stride - 1
    return np.random.default_rng(0).random(shape, np.float32) ** 8


def _export_stage(
    stage: nn.Module, inputs: dict[str, np.ndarray], output_names: list[str]
) -> bytes:
    import onnx
    from onnxscript.optimizer import optimize

    ((input_name, example),) = inputs.items()
    dynamic_axes = dict.fromkeys((0, example.ndim - 1), torch.export.Dim.DYNAMIC)
    with _silence_exporter(), torch.no_grad():
        program = torch.onnx.export(
            stage.eval(),
            (torch.tensor(example),),
            input_names=[input_name],
            output_names=output_names,
            opset_version=OPSET_VERSION,
            dynamic_shapes=[dynamic_axes],
            optimize=False,
            verbose=False,
        )
        assert program is not None
        # While the weights are inputs, the optimizer cannot fold them. The runtime does so later.
        graph = program.model.graph
        weight_names = stage.state_dict().keys() & graph.initializers.keys()
        weights = [graph.initializers.pop(name) for name in sorted(weight_names)]
        for weight in weights:
            weight.const_value, weight.name = None, str(weight.name).removeprefix("chain.")
        graph.inputs.extend(weights)
        optimize(program.model)
    model = program.model_proto
    for value in model.graph.input[1:]:
        tensor_type = value.type.tensor_type
        initializer = model.graph.initializer.add(
            name=value.name,
            data_type=tensor_type.elem_type,
            dims=[dimension.dim_value for dimension in tensor_type.shape.dim],
            data_location=onnx.TensorProto.EXTERNAL,
        )
        initializer.external_data.add(key="location", value=get_weight_location(value.name))
    del model.graph.input[1:]
    del model.graph.value_info[:]
    for item in (model.graph, *model.graph.node, *model.graph.input, *model.graph.output):
        item.ClearField("metadata_props")  # it names source files
    return model.SerializeToString()


@contextmanager
def _silence_exporter() -> Iterator[None]:
    exporter_logger = logging.getLogger("torch.onnx")
    level = exporter_logger.level
    exporter_logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        exporter_logger.setLevel(level)


def _measure_error(graphs: dict[str, bytes], network: Network) -> float:
    stages, errors = create_onnx_stages(graphs, network.weights), []
    for shape in CHECKED_SHAPES:
        power = _generate_power(network, *shape)
        expected = network.pool(network.encode(power))[0]
        actual = stages.pool(stages.encode(power))[0]
        errors.append(np.linalg.norm(actual - expected) / np.linalg.norm(expected))
    return float(np.max(errors))
