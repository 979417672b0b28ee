"""Exports a recognizer as one ONNX graph, from the waveform to the probabilities.

ndonnx traces the array functions that NumPy runs in `predict`, and the encoder's graphs are inlined.
"""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from audiofew.dsp.arrays import Array
from audiofew.dsp.spectrogram import MultibandSpectrogram
from audiofew.dsp.trimming import trim_silence
from audiofew.embedding.chain_embedders import SpectrogramEmbedder
from audiofew.embedding.network import Network
from audiofew.embedding.onnx_session import create_session
from audiofew.errors import InputError
from audiofew.recognition.collection import UNKNOWN
from audiofew.recognition.prediction import ExamplePredictor, reject_silence
from audiofew.recognizer import Recognizer
from audiofew.utils.dependencies import require_modules
from audiofew.utils.outputs import write_output

MAX_PROBABILITY_ERROR = 2e-3
CHECKED_SECONDS = 0.05, 0.7, 3.1


class ExportResult(NamedTuple):
    """The exported graph's input rate and output labels, and its largest error in the check."""

    sample_rate: int
    labels: list[str]
    max_error: float


class _TracedNetwork(Network):
    """Adds the network's graphs to the one that is being traced, instead of running them."""

    def encode(self, inputs: Array) -> Array:
        return self._inline_graph("encode", inputs)[0]

    def pool(self, frames: Array) -> tuple[Array, Array]:
        embeddings, attention = self._inline_graph("pool", frames)
        return embeddings, attention

    def _inline_graph(self, name: str, argument: Array) -> list[Array]:
        import ndonnx
        import onnx
        import spox

        model = onnx.load_from_string(self.graphs[name])
        for initializer in model.graph.initializer:
            if initializer.name in self.weights:
                weight = self.weights[initializer.name]
                initializer.CopyFrom(onnx.numpy_helper.from_array(weight, initializer.name))
        outputs = spox.inline(model)(argument.unwrap_spox())
        return [ndonnx.asarray(output) for output in outputs.values()]


def export_recognizer(recognizer: Recognizer, path: Path, overwrite: bool = False) -> ExportResult:
    """Write the graph to `path`, if ONNX Runtime reproduces the recognizer's probabilities."""
    require_modules("Exporting", "onnxruntime")
    require_modules("Exporting", "onnx", "ndonnx", extra="onnx")
    embedder, predictor = recognizer.embedder, recognizer.predictor
    if not isinstance(embedder, SpectrogramEmbedder):
        raise InputError(
            "Only an encoder on mel features can be exported, such as the bundled one."
        )
    embedder.network.ensure_graphs()
    if not embedder.network.graphs:
        raise InputError(f"{path} was not written: the encoder has no ONNX graphs.")
    assert isinstance(predictor, ExamplePredictor)
    labels = [*recognizer.classes, UNKNOWN]
    metadata = {
        "labels": json.dumps(labels),
        "sample_rate": str(embedder.sample_rate),
        "licence": recognizer.licence,
    }
    graph = _trace_prediction(embedder, predictor, metadata)
    max_error = _measure_error(graph, predictor, embedder.sample_rate)
    if not max_error <= MAX_PROBABILITY_ERROR:
        raise InputError(f"{path} was not written: its probabilities are off by {max_error:.3g}.")
    write_output(path, graph, overwrite)
    return ExportResult(embedder.sample_rate, labels, max_error)


def _trace_prediction(
    embedder: SpectrogramEmbedder, predictor: ExamplePredictor, metadata: dict[str, str]
) -> bytes:
    import ndonnx
    import onnx

    network = embedder.network
    traced = _TracedNetwork(
        network.config, network.header, network.weights, network.graphs, network.name
    )
    classifier = predictor.get_classifier(embedder.sample_rate).classifier
    waveform = ndonnx.argument(shape=("samples",), dtype=ndonnx.float32)
    power = _trace_spectrogram(embedder.spectrogram, trim_silence(waveform)[0])
    (embedding,) = SpectrogramEmbedder(traced, embedder.band).embed_spectrograms([power])
    probabilities = classifier.compute_probabilities(embedding[None, :])
    probabilities = ndonnx.reshape(probabilities, (len(predictor.class_names) + 1,))
    outputs = {"probabilities": reject_silence(probabilities, waveform)}
    model = ndonnx.build({"waveform": waveform}, outputs)
    onnx.helper.set_model_props(model, metadata)
    return model.SerializeToString()


def _trace_spectrogram(spectrogram: MultibandSpectrogram, waveform: Array) -> Array:
    """Trace `spectrogram.compute_power`, whose framing the array API cannot express."""
    import ndonnx
    from spox.opset.ai.onnx import v21 as operators

    window_size = len(spectrogram.window)
    padding = ndonnx.zeros(window_size // 2, dtype=ndonnx.float32)
    signal = ndonnx.concat([padding, waveform, padding])[None, :, None].unwrap_spox()
    hop, window, length = map(operators.const, (spectrogram.hop, spectrogram.window, window_size))
    parts = ndonnx.asarray(operators.stft(signal, hop, window, length))
    parts = ndonnx.reshape(parts, (-1, len(spectrogram.filters), 2))
    power = ndonnx.asarray(spectrogram.filters.T) @ ndonnx.sum(parts * parts, axis=-1).mT
    return ndonnx.reshape(power, (*spectrogram.band_centers.shape, -1))


def _measure_error(graph: bytes, predictor: ExamplePredictor, sample_rate: int) -> float:
    session, rng, errors = create_session(graph), np.random.default_rng(0), []
    for seconds in CHECKED_SECONDS:
        times = np.arange(int(seconds * sample_rate)) / sample_rate
        sweep = np.sin(np.pi * 0.3 * sample_rate * times**2 / seconds)
        waveform = np.pad(0.3 * sweep + rng.normal(0, 0.006, len(times)), 100).astype(np.float32)
        (actual,) = session.run(None, {"waveform": waveform})
        expected = predictor.compute_probabilities([waveform], sample_rate)[0]
        errors.append(np.abs(actual - expected).max())
    return float(np.max(errors))
