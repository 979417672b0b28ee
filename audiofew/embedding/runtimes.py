"""Runs serialized ONNX and LiteRT models that have one input and one output."""

import queue
from collections.abc import Callable
from typing import Any

import numpy as np

from audiofew.embedding.onnx_session import create_session
from audiofew.utils.dependencies import require_modules

ONNX, LITERT = "onnx", "litert"
EXTRA = "encoders"

type RunModel = Callable[[np.ndarray], np.ndarray]


def require_runtime(runtime: str, feature: str) -> None:
    if runtime == ONNX:
        require_modules(feature, "onnxruntime")
    else:
        require_modules(f"{feature}, on Python 3.14,", "ai_edge_litert", extra=EXTRA)


def load_model(runtime: str, model: bytes) -> RunModel:
    """Return a thread-safe function that runs `model` on the calling thread."""
    if runtime == LITERT:
        return _load_litert_model(model)
    session = create_session(model)
    input_name = session.get_inputs()[0].name
    return lambda inputs: session.run(None, {input_name: inputs})[0]


def _load_litert_model(model: bytes) -> RunModel:
    from ai_edge_litert.interpreter import Interpreter

    idle_interpreters = queue.SimpleQueue[Any]()  # each serves one thread at a time

    def run_model(inputs: np.ndarray) -> np.ndarray:
        try:
            interpreter = idle_interpreters.get_nowait()
        except queue.Empty:
            interpreter = Interpreter(model_content=model, num_threads=1)
            interpreter.resize_tensor_input(
                interpreter.get_input_details()[0]["index"], inputs.shape
            )
            interpreter.allocate_tensors()
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], inputs)
        interpreter.invoke()
        outputs = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
        idle_interpreters.put(interpreter)
        return outputs

    return run_model
