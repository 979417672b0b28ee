"""Runs chains on torch, for `audiofew.embedding`, which imports this module by name.

It serves a user's own run until its graphs are exported, pretrained models, and every encoder
where ONNX Runtime is not installed.
"""

import itertools
import logging
import threading
from pathlib import Path
from typing import Any

import numpy as np
import torch

from audiofew.audio.offset import remove_offset
from audiofew.audio.reader import resample
from audiofew.dsp.spectrogram import MelConfig, get_spectrogram
from audiofew.embedding.network import Network, NetworkConfig, Stages
from audiofew.errors import InputError
from audiofew.export.stage_graphs import EncodeStage, PoolStage, get_graphs
from audiofew.features import LogMel, Waveform
from audiofew.nn.chain import Chain
from audiofew.nn.encoders import Pretrained
from audiofew.nn.heads import Classifier, Prototypes
from audiofew.nn.pooling import MeanPooling
from audiofew.nn.whitening import Whitening
from audiofew.recognition.supervised import SupervisedPredictor
from audiofew.utils.tensor_file import Arrays, Header, select_prefix

WHITENING_CLASS_COUNT, WHITENING_CLIPS_PER_CLASS, WHITENING_SHRINKAGE = 32, 3, 10
DECIBEL_DYNAMIC_RANGE = 1e8  # 80 dB, as in `LogMel`
DATASET_LICENCES = {
    "ESC-": "CC BY-NC 3.0 (non-commercial)",
    "noiseESC-": "CC BY-NC 3.0 (non-commercial)",
    "UrbanSound8K": "CC BY-NC 3.0 (non-commercial)",
    "DCASE": "non-commercial",
    "Env-FSD50K": "that of each FSD50K clip, some non-commercial",
}

logger = logging.getLogger(__name__)


def build_chain(header: Header, weights: Arrays) -> Chain:
    tensors = {name: torch.from_numpy(array) for name, array in weights.items()}
    return Chain.from_state(header, tensors).set_tuned(False)


def convert_chain(chain: Chain) -> Network:
    """Return the network of a copy of `chain`, which further training does not affect."""
    if not isinstance(chain, Chain):
        raise InputError(f"encoder={chain!r} must be a path, a name or a Chain.", "encoder")
    return _create_network(Chain.from_state(*chain.to_state()), "The encoder")


def convert_model_state(header: Header, weights: Arrays, name: str) -> Network:
    return _create_network(build_chain(header, weights), name)


def load_pretrained_network(source: str) -> Network:
    return _create_network(load_pretrained_chain(source), source)


def load_pretrained_chain(source: str) -> Chain:
    """Return a chain that averages the frames of the model in a directory or on the Hub."""
    encoder = Pretrained(1, source)
    features = Waveform(encoder.waveform_rate or 16000)
    pooling, head = MeanPooling(encoder.channels), Prototypes(encoder.channels)
    return Chain(features, encoder, pooling, head).eval()


def load_supervised_predictor(header: Header, arrays: Arrays) -> SupervisedPredictor:
    chain = build_chain(header, arrays)
    if not isinstance(chain.head, Classifier):
        raise InputError(
            "It is an encoder without classes: pass it to enroll as `encoder`.", "encoder"
        )
    lock = threading.Lock()

    def classify(waveform: np.ndarray, sample_rate: int) -> tuple[np.ndarray, np.ndarray]:
        waveform = remove_offset(waveform, sample_rate)  # as the training audio was read
        waveform = resample(waveform, sample_rate, chain.features.sample_rate)
        with lock, torch.inference_mode():
            embeddings = chain(torch.tensor(waveform)[None])
            return embeddings[0].numpy(), chain.head(embeddings)[0].numpy()

    references = select_prefix("reference/", arrays)
    return SupervisedPredictor(chain.head.classes, describe_licence(chain), classify, references)


def load_stages(network: Network) -> Stages:
    return create_stages(build_chain(network.header, network.weights), network.config.mel)


def create_stages(chain: Chain, mel: MelConfig | None) -> Stages:
    chain = chain.copy_for_inference()
    encode_stage, pool_stage = EncodeStage(chain, takes_power=mel is not None), PoolStage(chain)
    lock = threading.Lock()  # torch already uses every core for one call

    def encode(inputs: np.ndarray) -> np.ndarray:
        with lock, torch.inference_mode():
            return encode_stage(torch.tensor(inputs)).numpy()

    def pool(frames: np.ndarray) -> list[np.ndarray]:
        with lock, torch.inference_mode():
            return [output.numpy() for output in pool_stage(torch.tensor(frames))]

    return Stages(encode, pool)


def try_export_graphs(network: Network) -> dict[str, bytes]:
    """Return the graphs of `network`, or none, with a warning, if it cannot be exported."""
    try:
        return get_graphs(build_chain(network.header, network.weights), network)
    except InputError as error:
        logger.warning(f"The recognizer will need torch wherever it runs. {error}")
        return {}


def describe_licence(chain: Chain) -> str:
    """Return the terms of the pretrained weights and of the training data."""
    terms = [chain.encoder.licence] if chain.encoder.licence else []
    if dataset := str(chain.trained_on.get("dataset") or ""):
        matches = (text for prefix, text in DATASET_LICENCES.items() if dataset.startswith(prefix))
        licence = next(matches, "that of its training audio")
        terms.append(f"{licence}, as it was trained on {dataset}")
    return "; ".join(terms) or "not stated"


def _create_network(chain: Chain, name: str) -> Network:
    """Reduce `chain` in place to the parts that compute an embedding."""
    chain = chain.set_tuned(False).drop_texture()
    if chain.head.reads_maps:
        raise InputError(
            f"`encoder` has a {type(chain.head).__name__} head, which gives no embeddings.",
            parameter="encoder",
        )
    chain.head = Prototypes(chain.pooling.channels)  # the original is unused, and may be large
    if chain.whitening is None:
        chain.whitening = _fit_generic_whitening(chain)
    header, tensors = chain.to_state()
    source = header["parts"]["encoder"].get("source")
    header, licence = _shorten_path(header, source), _shorten_path(describe_licence(chain), source)
    mel = _get_mel_config(chain)
    is_in_decibels = getattr(chain.features, "compression", None) == "db"
    config = NetworkConfig(
        sample_rate=chain.features.sample_rate,
        dimension=sum(chain.group_sizes),
        licence=licence,
        stride=chain.encoder.min_frames,
        mel=mel,
        dynamic_range=DECIBEL_DYNAMIC_RANGE if is_in_decibels else None,
    )
    weights = {key: tensor.cpu().contiguous().numpy() for key, tensor in tensors.items()}
    return Network(config, header, weights, {}, name, create_stages(chain, mel))


def _shorten_path(value: Any, path: str | None) -> Any:
    """Replace an absolute `path` by its last component in every string within `value`."""
    if not path or not Path(path).is_absolute():
        return value
    if isinstance(value, dict):
        return {key: _shorten_path(item, path) for key, item in value.items()}
    return value.replace(path, Path(path).name) if isinstance(value, str) else value


@torch.no_grad()
def _get_mel_config(chain: Chain) -> MelConfig | None:
    """Return the spectrogram of `chain` if NumPy reproduces it, which a subclass may prevent."""
    features = chain.features
    if not isinstance(features, LogMel):
        return None
    config = MelConfig(features.sample_rate, len(features.window), features.hop, features.bands)
    noise = np.random.default_rng(0).standard_normal(2 * config.n_fft, np.float32)
    expected = features(torch.from_numpy(noise)).numpy()
    actual = get_spectrogram(config, 0).compute_power(noise)[0]
    is_equal = actual.shape == expected.shape and np.allclose(actual, expected, 1e-2, 1e-3)
    return config if is_equal else None


@torch.no_grad()
def _embed_generated_clips(chain: Chain) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the embeddings of a fixed set of generated sounds, and their class indices."""
    from audiofew.datasets.procedural import RATE, synthesize_clip

    clips = list(itertools.product(range(WHITENING_CLASS_COUNT), range(WHITENING_CLIPS_PER_CLASS)))
    waveforms = (resample(synthesize_clip(*c), RATE, chain.features.sample_rate) for c in clips)
    embeddings = [chain(torch.from_numpy(waveform)[None])[0] for waveform in waveforms]
    return torch.stack(embeddings), torch.tensor(clips)[:, 0]


def _fit_generic_whitening(chain: Chain) -> Whitening:
    """Fit a whitening, so that unrelated sounds have the low cosines that the classifier expects."""
    whitening = Whitening(chain.group_sizes, shrinkage=WHITENING_SHRINKAGE)
    whitening.fit(*_embed_generated_clips(chain))
    return whitening.eval()
