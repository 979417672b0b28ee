"""Reads a user's ONNX or LiteRT file, and reduces it to the output that is the embedding."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from audiofew.embedding.runtimes import EXTRA, LITERT, ONNX, require_runtime
from audiofew.errors import InputError, format_list
from audiofew.utils.dependencies import require_modules

RUNTIMES_BY_SUFFIX = {".onnx": ONNX, ".tflite": LITERT}
USUAL_OUTPUT_NAMES = (
    "embedding",
    "embeddings",
    "model/GLOBAL_AVG_POOL/Mean",
)  # the last is BirdNET's


class ModelFile(NamedTuple):
    """A model with one output.

    Attributes:
        input_shape: With 0 for each axis of variable length.
        output_names: Those of the original file.
        metadata: The properties of an ONNX file.
    """

    runtime: str
    data: bytes
    input_shape: list[int]
    output_names: list[str]
    metadata: Mapping[str, str]


def read_model_file(path: Path, output: str | None) -> ModelFile:
    """Read `path`. `output` may also name an inner tensor, such as a classifier's input."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if not (runtime := RUNTIMES_BY_SUFFIX.get(path.suffix.lower())):
        raise InputError(f"{path} must end in {' or '.join(RUNTIMES_BY_SUFFIX)}.")
    require_runtime(runtime, str(path))
    try:
        return (_read_onnx_file if runtime == ONNX else _read_litert_file)(path, output)
    except InputError:
        raise
    except Exception as error:  # the parsers' exceptions share no other base class
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"{path} is damaged, or not a {path.suffix} model ({cause}).") from None


def _read_onnx_file(path: Path, output: str | None) -> ModelFile:
    require_modules(str(path), "onnx", extra=EXTRA)
    import onnx

    model = onnx.load(path, format="protobuf")
    graph = model.graph
    constant_names = {initializer.name for initializer in graph.initializer}
    inputs = [value for value in graph.input if value.name not in constant_names]
    _check_inputs(path, inputs)
    output_names = [value.name for value in graph.output]
    tensor_names = [name for node in graph.node for name in node.output]
    output = _choose_output(path, output, output_names, tensor_names)
    if output not in output_names:
        graph.output.append(onnx.helper.make_empty_tensor_value_info(output))
    reduced = onnx.utils.Extractor(model).extract_model([inputs[0].name], [output])
    shape = [axis.dim_value for axis in inputs[0].type.tensor_type.shape.dim]
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    return ModelFile(ONNX, reduced.SerializeToString(), shape, output_names, metadata)


def _read_litert_file(path: Path, output: str | None) -> ModelFile:
    from ai_edge_litert.interpreter import Interpreter
    from ai_edge_litert.schema_py_generated import Model

    data = bytearray(path.read_bytes())
    interpreter = Interpreter(model_content=bytes(data))
    inputs = interpreter.get_input_details()
    _check_inputs(path, inputs)
    output_names = [tensor["name"] for tensor in interpreter.get_output_details()]
    indices = {tensor["name"]: tensor["index"] for tensor in interpreter.get_tensor_details()}
    output = _choose_output(path, output, output_names, list(indices))
    # The interpreter keeps only the outputs' values, so the first is redirected in place.
    Model.GetRootAs(data).Subgraphs(0).OutputsAsNumpy()[0] = indices[output]
    shape = [max(0, length) for length in inputs[0]["shape_signature"].tolist()]
    return ModelFile(LITERT, bytes(data), shape, output_names, {})


def _check_inputs(path: Path, inputs: Sequence[Any]) -> None:
    if len(inputs) != 1:
        raise InputError(f"{path} has {len(inputs)} inputs, but must have one: the samples.")


def _choose_output(
    path: Path, requested: str | None, output_names: list[str], tensor_names: list[str]
) -> str:
    candidates = [requested] if requested else [*USUAL_OUTPUT_NAMES]
    if not requested and len(output_names) == 1:
        candidates += output_names
    for name in candidates:
        if name in tensor_names:
            return name
    problem = f"has no tensor {requested}" if requested else "has several outputs"
    raise InputError(
        f"{path} {problem}. Name the embedding, as in {path.name},output=NAME. Its outputs are:"
        + format_list(output_names)
    )
