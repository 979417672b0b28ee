"""Whisper's encoder (Radford et al. 2022, arXiv:2212.04356), as an ONNX graph.

Speech recognition pads every clip to 30 s. A few seconds of silence are enough for the encoder to
behave as it does then; with none, words of other speakers are recognised far less often.
"""

from typing import Any

import numpy as np

from audiofew.dsp.spectrogram import MelConfig, get_spectrogram
from audiofew.embedding.graph_builder import INPUT_NAME, GetWeight, GraphBuilder

MEL = MelConfig(sample_rate=16000, n_fft=400, hop=160, band_count=80)
WINDOW_SIZE = 160_000  # the cost of attention is quadratic in it
SAMPLES_PER_FRAME = 2 * MEL.hop  # of the encoder's output
LEADING_FRAMES, TRAILING_FRAMES = 10, 250  # of silence
DYNAMIC_RANGE = 8  # in powers of ten
ENCODER = "model.encoder"


def compute_features(waveform: np.ndarray) -> np.ndarray:
    """Surround `waveform` with silence, and return its (1, bands, frames) log-mel spectrogram."""
    padding = LEADING_FRAMES * SAMPLES_PER_FRAME, TRAILING_FRAMES * SAMPLES_PER_FRAME
    power = get_spectrogram(MEL, 0).compute_power(np.pad(waveform, padding))[..., :-1]
    logarithms = np.log10(np.maximum(power, 1e-10))
    return (np.maximum(logarithms, logarithms.max() - DYNAMIC_RANGE) + 4) / 4


def build_graph(config: dict[str, Any], get_weight: GetWeight) -> bytes:
    """Return a graph from the features to the (1, frames, channels) that are not padding."""
    graph = GraphBuilder(get_weight)
    frames = INPUT_NAME
    for stride in (1, 2):
        frames = graph.apply_convolution(
            frames, f"{ENCODER}.conv{stride}", strides=[stride], pads=[1, 1]
        )
        frames = graph.add_node("Gelu", frames)
    table = get_weight(f"{ENCODER}.embed_positions.weight")
    frame_count = graph.add_node("Shape", frames, start=2)
    positions = graph.add_node("Slice", table, np.array([0]), frame_count)
    frames = graph.add_node("Add", graph.add_node("Transpose", frames, perm=[0, 2, 1]), positions)
    for index in range(config["encoder_layers"]):
        layer = f"{ENCODER}.layers.{index}"
        layers = [f"{layer}.self_attn.{name}_proj" for name in ("q", "k", "v", "out")]
        normalized = graph.apply_layer_norm(frames, f"{layer}.self_attn_layer_norm")
        update = graph.apply_attention(normalized, layers, config["encoder_attention_heads"])
        frames = graph.add_node("Add", frames, update)
        normalized = graph.apply_layer_norm(frames, f"{layer}.final_layer_norm")
        frames = graph.add_node(
            "Add", frames, graph.apply_mlp(normalized, f"{layer}.fc1", f"{layer}.fc2")
        )
    start, stop, axis = np.array([[LEADING_FRAMES], [1 - TRAILING_FRAMES], [1]])
    frames = graph.add_node("Slice", frames, start, stop, axis)
    return graph.serialize(graph.apply_layer_norm(frames, f"{ENCODER}.layer_norm"))
