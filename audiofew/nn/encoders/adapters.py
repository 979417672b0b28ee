"""One adapter per supported family of `transformers` models, from waveforms to frames.

The library's feature extractors run in NumPy on the host. The adapters take only their settings,
and compute the same features with batched torch operations on the waveforms' device.
"""

import dataclasses
import json
import os
from abc import abstractmethod
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
import transformers
from torch import Tensor, nn
from torchaudio.compliance import kaldi

from audiofew.errors import InputError
from audiofew.nn.autocast import disable_autocast

MIN_SAMPLES = 1600  # enough for a few frames in every family


class TransformersAdapter(nn.Module):
    """Maps (batch, samples) to (batch, time, channels) through a `transformers` network."""

    network_class_name: ClassVar[str]
    extractor_class_name: ClassVar[str]
    depth_attribute: ClassVar[str | None] = "num_hidden_layers"
    """The config attribute that holds the layer count, or None if layers cannot be dropped."""
    channels_attribute: ClassVar[str] = "hidden_size"
    max_samples: int
    """The maximum input length of one forward pass."""
    filters: Tensor
    """The (bins, bands) mel filterbank, if the network's input is a spectrogram."""

    def __init__(self, network: Any, extractor: Any) -> None:
        super().__init__()
        self.network = network
        self.extractor = extractor
        self.channels = getattr(network.config, self.channels_attribute)
        self.sample_rate = extractor.sampling_rate
        config_values = json.loads(network.config.to_json_string(use_diff=False))
        self.blueprint = {
            "family": network.config.model_type,
            "config": _select_architecture_settings(type(network.config), config_values),
            "extractor": json.loads(extractor.to_json_string()),
        }

    def forward(self, waveforms: Tensor) -> Tensor:
        padded = F.pad(waveforms, (0, max(0, MIN_SAMPLES - waveforms.shape[1]))).float()
        with disable_autocast(waveforms.device):
            inputs = self.extract_features(padded)
        return self.run_network(inputs, waveforms.shape[1])

    @abstractmethod
    def extract_features(self, waveforms: Tensor) -> Tensor:
        """Return what the library's feature extractor computes from (batch, samples)."""

    @abstractmethod
    def run_network(self, inputs: Tensor, sample_count: int) -> Tensor:
        """Map the features of clips of `sample_count` samples to (batch, time, channels)."""

    def get_unused_parameters(self) -> list[nn.Parameter]:
        """Return the network's parameters that `forward` never reads."""
        return []

    def _register_filters(self, filters: Any) -> None:
        self.register_buffer("filters", torch.as_tensor(filters).float(), persistent=False)

    def _compute_log_mel(self, waveforms: Tensor, n_fft: int, hop: int) -> Tensor:
        """Return the base-10 logarithm of mel power, as (batch, bands, frames)."""
        window = torch.hann_window(n_fft, dtype=waveforms.dtype, device=waveforms.device)
        spectrum = torch.stft(waveforms, n_fft, hop, window=window, return_complex=True)
        power = spectrum.abs().square().float()
        return (self.filters.T @ power).clamp_min(1e-10).log10()


class Whisper(TransformersAdapter):
    network_class_name = "WhisperModel"
    extractor_class_name = "WhisperFeatureExtractor"
    depth_attribute = "encoder_layers"
    channels_attribute = "d_model"

    def __init__(self, network: Any, extractor: Any) -> None:
        super().__init__(network, extractor)
        self.network = network.encoder
        self.max_samples = 2 * network.config.max_source_positions * extractor.hop_length
        self._register_filters(extractor.mel_filters)

    def extract_features(self, waveforms: Tensor) -> Tensor:
        log_mel = self._compute_log_mel(waveforms, self.extractor.n_fft, self.extractor.hop_length)
        log_mel = log_mel[..., :-1]
        log_mel = torch.maximum(log_mel, log_mel.amax(dim=(1, 2), keepdim=True) - 8)
        return (log_mel + 4) / 4

    def run_network(self, inputs: Tensor, sample_count: int) -> Tensor:
        """Run the layers on the clip's own length, where the library would pad it to 30 s."""
        frames = F.gelu(self.network.conv2(F.gelu(self.network.conv1(inputs)))).mT
        frames = frames + self.network.embed_positions.weight[: frames.shape[1]]
        for layer in self.network.layers:
            frames = layer(frames, None)
        return self.network.layer_norm(frames)


class Wav2Vec2(TransformersAdapter):
    network_class_name = "Wav2Vec2Model"
    extractor_class_name = "Wav2Vec2FeatureExtractor"

    def __init__(self, network: Any, extractor: Any) -> None:
        network.config.apply_spec_augment = False  # it would draw from NumPy's global generator
        super().__init__(network, extractor)
        network.config.layerdrop = 0.0  # DDP and CUDA graphs need the same layers in every step
        self.max_samples = 20 * self.sample_rate

    def extract_features(self, waveforms: Tensor) -> Tensor:
        if not self.extractor.do_normalize:
            return waveforms
        variance, mean = torch.var_mean(waveforms, dim=1, correction=0, keepdim=True)
        return (waveforms - mean) / (variance + 1e-7).sqrt()

    def run_network(self, inputs: Tensor, sample_count: int) -> Tensor:
        return self.network(inputs).last_hidden_state

    def get_unused_parameters(self) -> list[nn.Parameter]:
        mask_embedding = getattr(self.network, "masked_spec_embed", None)
        return [] if mask_embedding is None else [mask_embedding]


class AST(TransformersAdapter):
    network_class_name = "ASTModel"
    extractor_class_name = "ASTFeatureExtractor"

    def __init__(self, network: Any, extractor: Any) -> None:
        super().__init__(network, extractor)
        config = network.config
        self.window = self.sample_rate * 25 // 1000
        self.hop = self.sample_rate // 100
        self.n_fft = 2 ** (self.window - 1).bit_length()
        self.max_samples = self.window + (config.max_length - 1) * self.hop
        if config.max_length == 1024:  # these models were trained on padded 10 s clips
            self.max_samples = 10 * self.sample_rate
        filters, _ = kaldi.get_mel_banks(
            config.num_mel_bins, self.n_fft, self.sample_rate, 20.0, 0.0, 100.0, -500.0, 1.0
        )
        self._register_filters(F.pad(filters, (0, 1)).T)  # Kaldi omits the Nyquist bin

    def extract_features(self, waveforms: Tensor) -> Tensor:
        """Compute Kaldi's log-mel filterbank, zero-padded to the network's fixed length."""
        frames = waveforms.unfold(1, self.window, self.hop)
        frames = frames - frames.mean(dim=2, keepdim=True)
        frames = frames - 0.97 * torch.cat([frames[..., :1], frames[..., :-1]], dim=2)
        frames = frames * torch.hann_window(self.window, periodic=False, device=frames.device)
        power = torch.fft.rfft(frames, self.n_fft).abs().square()
        log_mel = (power @ self.filters).clamp_min(torch.finfo(torch.float32).eps).log()
        log_mel = F.pad(log_mel, (0, 0, 0, self.network.config.max_length - log_mel.shape[1]))
        if not self.extractor.do_normalize:
            return log_mel
        return (log_mel - self.extractor.mean) / (2 * self.extractor.std)

    def run_network(self, inputs: Tensor, sample_count: int) -> Tensor:
        config = self.network.config
        row_count = (config.num_mel_bins - config.patch_size) // config.frequency_stride + 1
        patches = self.network(inputs).last_hidden_state[:, 2:]  # without the two class tokens
        unpadded_column_count = 1 + sample_count // self.hop // config.time_stride
        return patches.unflatten(1, (row_count, -1)).mean(dim=1)[:, :unpadded_column_count]


class CLAP(TransformersAdapter):
    network_class_name = "ClapAudioModelWithProjection"
    extractor_class_name = "ClapFeatureExtractor"
    depth_attribute = None
    channels_attribute = "projection_dim"

    def __init__(self, network: Any, extractor: Any) -> None:
        super().__init__(network, extractor)
        self.max_samples = extractor.nb_max_samples
        is_htk = extractor.truncation == "fusion"
        self._register_filters(extractor.mel_filters if is_htk else extractor.mel_filters_slaney)
        # Fusion only affects inputs above `max_samples`, and its test synchronizes with the host.
        encoder = network.audio_model.audio_encoder
        encoder.enable_fusion = encoder.patch_embed.enable_fusion = False

    def extract_features(self, waveforms: Tensor) -> Tensor:
        whole_repeats = self.max_samples // waveforms.shape[1]
        repeats = {"repeat": whole_repeats + 1, "repeatpad": whole_repeats}
        waveforms = waveforms.repeat(1, repeats.get(self.extractor.padding, 1))
        waveforms = F.pad(waveforms, (0, self.max_samples - waveforms.shape[1]))
        if waveforms.device.type != "mps":  # float32 rounding noise would exceed the -100 dB floor
            waveforms = waveforms.double()
        n_fft, hop = self.extractor.fft_window_size, self.extractor.hop_length
        return 10 * self._compute_log_mel(waveforms, n_fft, hop).mT[:, None]

    def run_network(self, inputs: Tensor, sample_count: int) -> Tensor:
        return self.network(inputs).audio_embeds[:, None]

    def get_unused_parameters(self) -> list[nn.Parameter]:
        patch_embedding = self.network.audio_model.audio_encoder.patch_embed
        return [
            parameter
            for name, parameter in patch_embedding.named_parameters()
            if name.startswith(("fusion_model.", "mel_conv2d."))
        ]


ADAPTERS: dict[str, type[TransformersAdapter]] = {
    "whisper": Whisper,
    "wav2vec2": Wav2Vec2,
    "audio-spectrogram-transformer": AST,
    "clap": CLAP,
    "clap_audio_model": CLAP,
}


def load_adapter(source: str, layers: int | None) -> TransformersAdapter:
    """Load from a directory or the Hub: safetensors weights only, and no code of the publisher."""
    if "/" not in str(source) and not os.path.isdir(source):
        raise InputError(
            f"{source} is neither a directory nor a Hub name such as openai/whisper-tiny."
        )
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # it would list the unused decoder's weights
    try:
        return _load_pretrained(source, layers)
    except (OSError, ValueError) as error:
        raise InputError(f"The pretrained encoder {source} cannot be loaded. {error}") from None
    finally:
        transformers.logging.set_verbosity(verbosity)


def _load_pretrained(source: str, layers: int | None) -> TransformersAdapter:
    config_values, _ = transformers.PretrainedConfig.get_config_dict(source)
    adapter_class = ADAPTERS.get(config_values.get("model_type", ""))
    if adapter_class is None:
        raise InputError("It is not an AST, CLAP, Whisper or wav2vec 2.0 model.")
    network_class = getattr(transformers, adapter_class.network_class_name)
    extractor_class = getattr(transformers, adapter_class.extractor_class_name)
    config_class = network_class.config_class
    settings = _select_architecture_settings(
        config_class, config_class.from_pretrained(source).to_dict()
    )
    if layers is not None:
        depth_attribute = adapter_class.depth_attribute
        if not depth_attribute or not 0 <= layers <= settings[depth_attribute]:
            raise InputError(f"It cannot be truncated to {layers} layers.")
        settings[depth_attribute] = layers
    network = network_class.from_pretrained(
        source, config=config_class(**settings), use_safetensors=True, dtype=torch.float32
    )
    return adapter_class(network, extractor_class.from_pretrained(source))


def build_adapter(blueprint: dict[str, Any]) -> TransformersAdapter:
    """Create an adapter with newly initialized weights from `TransformersAdapter.blueprint`."""
    adapter_class = ADAPTERS[blueprint["family"]]
    network_class = getattr(transformers, adapter_class.network_class_name)
    extractor_class = getattr(transformers, adapter_class.extractor_class_name)
    config_class = network_class.config_class
    config = config_class(**_select_architecture_settings(config_class, blueprint["config"]))
    extractor = extractor_class.from_dict(dict(blueprint["extractor"]))
    return adapter_class(network_class(config), extractor)


def _select_architecture_settings(config_class: type, values: dict[str, Any]) -> dict[str, Any]:
    """Drop the settings that all configs inherit, some of which can name code to download."""
    names = {field.name for field in dataclasses.fields(config_class)}
    names -= {field.name for field in dataclasses.fields(transformers.PretrainedConfig)}
    return {name: value for name, value in values.items() if name in names}
