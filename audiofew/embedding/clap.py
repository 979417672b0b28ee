"""CLAP's audio and text encoders (Wu et al. 2023, arXiv:2211.06687), as ONNX graphs.

The audio encoder is HTS-AT: a Swin transformer on an image that stacks the spectrogram's 2.5 s
quarters. The publisher repeats a 5 s clip to fill all four. A window of 5 s has only two of them,
and costs half as much.
"""

import functools
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from audiofew.embedding.graph_builder import INPUT_NAME, GetWeight, GraphBuilder

SAMPLE_RATE = 48000
HALF_WINDOW_SIZE, FULL_WINDOW_SIZE = 240_000, 480_000
INT16_SCALE = np.float32(32767)
N_FFT, HOP, BAND_COUNT, MIN_FREQUENCY, MAX_FREQUENCY = 1024, 480, 64, 50, 14000
FRAMES_PER_PASS = 128  # few enough to stay in the CPU cache
MASKED_LOGIT = np.float32(-100)
AUDIO_ENCODER = "audio_model.audio_encoder"
ATTENTION_LAYERS = "self.query", "self.key", "self.value", "output.dense"


def compute_features(waveform: np.ndarray, window_size: int) -> np.ndarray:
    """Map at most `window_size` samples, which are repeated to fill it, to (frames, bands) dB."""
    quantized = np.trunc(waveform.clip(-1, 1) * INT16_SCALE) / INT16_SCALE  # as in its training
    repeated = np.tile(quantized, window_size // len(waveform))
    padded = np.pad(np.pad(repeated, (0, window_size - len(repeated))), N_FFT // 2, "reflect")
    frames, filters = sliding_window_view(padded, N_FFT)[::HOP], _create_filters()
    window = N_FFT * np.hanning(N_FFT + 1)[:-1].astype(np.float32)
    powers = []
    for start in range(0, len(frames), FRAMES_PER_PASS):
        spectra = np.fft.rfft(frames[start : start + FRAMES_PER_PASS] * window, norm="forward")
        spectra = spectra[:, : len(filters)]
        powers.append(np.einsum("tf,fb->tb", spectra.real**2 + spectra.imag**2, filters))
    return 10 * np.log10(np.maximum(np.concatenate(powers), 1e-10))


@functools.cache
def _create_filters() -> np.ndarray:
    """Return (bins, bands) triangles of height 1 on HTK's mel scale."""
    edges = np.geomspace(700 + MIN_FREQUENCY, 700 + MAX_FREQUENCY, BAND_COUNT + 2) - 700
    frequencies = np.arange(0, MAX_FREQUENCY, SAMPLE_RATE / N_FFT)
    columns = [np.interp(frequencies, edges[i : i + 3], [0, 1, 0]) for i in range(BAND_COUNT)]
    return np.stack(columns, axis=1).astype(np.float32)


def build_audio_graph(config: dict[str, Any], get_weight: GetWeight, window_size: int) -> bytes:
    """Return a graph from the features to the pooled output and the text-aligned projection.

    Each of the two has unit length, and they are concatenated.
    """
    config, graph = config["audio_config"], GraphBuilder(get_weight)
    width = config["spec_size"] // config["patch_size"]
    height = width * window_size // FULL_WINDOW_SIZE
    tokens = _embed_patches(graph, config, height * config["patch_size"])
    for stage in range(len(config["depths"])):
        grid = np.arange(height * width).reshape(height, width)
        tokens, rows = _apply_stage(graph, tokens, grid, config, stage)
        if stage + 1 < len(config["depths"]):
            layer = f"{AUDIO_ENCODER}.layers.{stage}.downsample"
            tokens = _merge_patches(graph, tokens, rows, layer)
            height, width = height // 2, width // 2
    tokens = graph.apply_layer_norm(tokens, f"{AUDIO_ENCODER}.norm")
    pooled = graph.add_node("ReduceMean", tokens, np.array([0]))
    parts = pooled, _project(graph, pooled, "audio_projection")
    unit_parts = [graph.add_node("LpNormalization", part) for part in parts]
    return graph.serialize(graph.add_node("Concat", *unit_parts, axis=1))


def _project(graph: GraphBuilder, pooled: str, layer: str) -> str:
    return graph.apply_mlp(pooled, f"{layer}.linear1", f"{layer}.linear2", "Relu")


def _embed_patches(graph: GraphBuilder, config: dict[str, Any], image_height: int) -> str:
    """Map the (frames, bands) input to (patches, channels), in row-major order."""
    scale, bias, mean, variance = (
        graph.get_weight(f"{AUDIO_ENCODER}.batch_norm.{name}")
        for name in ("weight", "bias", "running_mean", "running_var")
    )
    scale = scale / np.sqrt(variance + 1e-5)
    features = graph.add_node("Add", graph.add_node("Mul", INPUT_NAME, scale), bias - mean * scale)
    image_width = config["spec_size"]
    sizes = np.array([image_height * image_width // BAND_COUNT, BAND_COUNT])
    options = {"mode": "cubic", "coordinate_transformation_mode": "align_corners"}
    features = graph.add_node("Resize", features, "", "", sizes, **options)
    quarters = graph.reshape(features, -1, image_width, BAND_COUNT)
    quarters = graph.add_node("Transpose", quarters, perm=[0, 2, 1])
    image, layer = graph.reshape(quarters, 1, 1, -1, image_width), f"{AUDIO_ENCODER}.patch_embed"
    patches = graph.apply_convolution(image, f"{layer}.proj", strides=[config["patch_size"]] * 2)
    patches = graph.reshape(patches, config["patch_embeds_hidden_size"], -1)
    return graph.apply_layer_norm(graph.add_node("Transpose", patches), f"{layer}.norm")


def _apply_stage(
    graph: GraphBuilder, tokens: str, grid: np.ndarray, config: dict[str, Any], stage: int
) -> tuple[str, np.ndarray]:
    """Return the new (patches, channels), and the row that holds each position of `grid`.

    One gather per block both shifts and partitions the windows, and is never undone.
    """
    rows, size = grid, config["window_size"]
    for block in range(config["depths"][stage]):
        layer = f"{AUDIO_ENCODER}.layers.{stage}.blocks.{block}"
        shift = size // 2 if block % 2 and grid.shape[1] > size else 0
        order = _split_windows(np.roll(grid, -shift, (0, 1)), size)
        tokens = graph.add_node("Gather", tokens, rows.ravel()[order])
        rows = np.argsort(order.ravel()).reshape(grid.shape)
        logit_bias = _add_logit_bias(graph, layer, grid.shape, size, shift)
        tokens = _apply_block(
            graph, tokens, layer, config["num_attention_heads"][stage], logit_bias
        )
        tokens = graph.reshape(tokens, grid.size, -1)
    return tokens, rows


def _merge_patches(graph: GraphBuilder, tokens: str, rows: np.ndarray, layer: str) -> str:
    neighbours = np.stack([rows[i::2, j::2] for j in range(2) for i in range(2)], axis=-1)
    merged = graph.reshape(graph.add_node("Gather", tokens, neighbours), rows.size // 4, -1)
    normalized = graph.apply_layer_norm(merged, f"{layer}.norm")
    return graph.apply_linear(normalized, f"{layer}.reduction", has_bias=False)


def _split_windows(grid: np.ndarray, size: int) -> np.ndarray:
    """Map (height, width) to (windows, positions). A window is no higher than `grid`."""
    height = min(size, len(grid))
    windows = grid.reshape(-1, height, grid.shape[1] // size, size).transpose(0, 2, 1, 3)
    return windows.reshape(-1, height * size)


def _add_logit_bias(
    graph: GraphBuilder, layer: str, shape: tuple[int, ...], size: int, shift: int
) -> str:
    """Add the relative position bias, and the mask between the regions that `shift` joins."""
    rows, columns = np.divmod(np.arange(min(size, shape[0]) * size), size)
    offsets = rows * (2 * size - 1) + columns
    table = graph.get_weight(f"{layer}.attention.self.relative_position_bias_table")
    indices = (offsets[:, None] - offsets + len(table) // 2).astype(np.int32)
    bias = graph.add_node("Gather", table.T[None], indices, axis=2)
    if not shift:
        return bias
    is_row_wrapped, is_column_wrapped = (np.arange(length) >= length - shift for length in shape)
    regions = _split_windows(2 * is_row_wrapped[:, None] + is_column_wrapped, size)[:, None]
    is_same = graph.add_node("Equal", regions[..., None], regions[..., None, :])
    return graph.add_node("Where", is_same, bias, np.array(MASKED_LOGIT))


def _apply_block(
    graph: GraphBuilder, tokens: str, layer: str, head_count: int, logit_bias: str
) -> str:
    normalized = graph.apply_layer_norm(tokens, f"{layer}.layernorm_before")
    layers = [f"{layer}.attention.{name}" for name in ATTENTION_LAYERS]
    tokens = graph.add_node(
        "Add", tokens, graph.apply_attention(normalized, layers, head_count, logit_bias)
    )
    normalized = graph.apply_layer_norm(tokens, f"{layer}.layernorm_after")
    update = graph.apply_mlp(normalized, f"{layer}.intermediate.dense", f"{layer}.output.dense")
    return graph.add_node("Add", tokens, update)


def build_text_graph(config: dict[str, Any], get_weight: GetWeight) -> bytes:
    """Return RoBERTa's graph from (1, tokens, channels) of `embed_tokens` to the projection."""
    config, graph = config["text_config"], GraphBuilder(get_weight)
    normalize = functools.partial(graph.apply_layer_norm, epsilon=config["layer_norm_eps"])
    tokens = normalize(INPUT_NAME, "text_model.embeddings.LayerNorm")
    for index in range(config["num_hidden_layers"]):
        layer = f"text_model.encoder.layer.{index}"
        layers = [f"{layer}.attention.{name}" for name in ATTENTION_LAYERS]
        update = graph.apply_attention(tokens, layers, config["num_attention_heads"])
        tokens = normalize(
            graph.add_node("Add", tokens, update), f"{layer}.attention.output.LayerNorm"
        )
        update = graph.apply_mlp(tokens, f"{layer}.intermediate.dense", f"{layer}.output.dense")
        tokens = normalize(graph.add_node("Add", tokens, update), f"{layer}.output.LayerNorm")
    first_token = graph.add_node("Gather", tokens, np.array(0), axis=1)
    pooled = graph.add_node("Tanh", graph.apply_linear(first_token, "text_model.pooler.dense"))
    projected = _project(graph, pooled, "text_projection")
    return graph.serialize(graph.add_node("LpNormalization", projected))


def embed_tokens(config: dict[str, Any], get_weight: GetWeight, token_ids: list[int]) -> np.ndarray:
    words, positions, types = (
        get_weight(f"text_model.embeddings.{name}_embeddings.weight")
        for name in ("word", "position", "token_type")
    )
    first_position = config["text_config"]["pad_token_id"] + 1
    return (words[token_ids] + positions[first_position:][: len(token_ids)] + types[0])[None]
