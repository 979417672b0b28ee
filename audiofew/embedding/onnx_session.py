"""Creates ONNX Runtime sessions."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

FATAL_SEVERITY = 4  # errors are raised, so the runtime need not print them too
# Clips differ in length, so an exhaustive search for a convolution algorithm never pays off.
CUDA_OPTIONS = {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": "0"}


def get_weight_location(name: str) -> str:
    """Return the placeholder that a graph gives as the location of the external initializer `name`."""
    return f"weight({name})"


def create_session(graph: bytes, weights: Mapping[str, np.ndarray] = {}) -> InferenceSession:
    """Return a thread-safe session, on CUDA if the installed runtime has that provider.

    Each call runs on the calling thread alone, so callers parallelise over clips.

    Args:
        graph: A serialized ONNX model.
        weights: The values of its external initializers, by name. Others are ignored.

    Raises:
        ValueError: The graph is invalid, or does not match `weights`.
    """
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = FATAL_SEVERITY
    options.enable_mem_pattern = False  # it would store one memory plan per clip length
    names = [name for name in weights if get_weight_location(name).encode() in graph]
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(weights[name]) for name in names]
    providers: list[Any] = ["CPUExecutionProvider"]
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        providers.insert(0, ("CUDAExecutionProvider", CUDA_OPTIONS))
    try:
        if names:
            options.add_external_initializers(names, values)
        return onnxruntime.InferenceSession(graph, options, providers)
    except Exception as error:  # the runtime's exceptions share no other base class
        raise ValueError(str(error)) from error
