"""Loads the named encoders, and model files, from text such as `model.onnx,rate=32000,window=5`."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from audiofew.embedding import clap, downloads, whisper
from audiofew.embedding.clap_embedder import ClapEmbedder
from audiofew.embedding.model_files import RUNTIMES_BY_SUFFIX, ModelFile, read_model_file
from audiofew.embedding.pretrained import (
    CLAP,
    MAX_WINDOW_SIZE,
    PERCH,
    WAVEFORM,
    WHISPER,
    PretrainedConfig,
    PretrainedEmbedder,
)
from audiofew.embedding.runtimes import EXTRA, LITERT, ONNX, require_runtime
from audiofew.errors import InputError
from audiofew.utils.dependencies import require_modules
from audiofew.utils.tensor_file import report_corruption

BIRDNET = "birdnet"
APACHE, UNSTATED_LICENCE = "Apache-2.0", "not stated"
CONFIGS = {
    CLAP: PretrainedConfig(CLAP, APACHE, ONNX, CLAP, clap.SAMPLE_RATE, clap.HALF_WINDOW_SIZE),
    WHISPER: PretrainedConfig(
        WHISPER, APACHE, ONNX, WHISPER, whisper.MEL.sample_rate, whisper.WINDOW_SIZE
    ),
    BIRDNET: PretrainedConfig(
        BIRDNET, "CC BY-NC-SA 4.0 (non-commercial)", LITERT, WAVEFORM, 48000, 144_000
    ),
    PERCH: PretrainedConfig(PERCH, APACHE, ONNX, PERCH, 32000, 160_000),
}
SOURCES: dict[str, downloads.HubSource | downloads.ArchiveSource] = {
    CLAP: downloads.CLAP_SOURCE,
    WHISPER: downloads.WHISPER_SOURCE,
    BIRDNET: downloads.BIRDNET_SOURCE,
    PERCH: downloads.PERCH_SOURCE,
}
SPECIALISTS = WHISPER, BIRDNET, PERCH
FILE_OPTIONS = "rate", "window", "output", "licence"
MIN_RATE, MAX_RATE = 1000, 1_000_000


@dataclass(frozen=True)
class EncoderSpec:
    """One of `CONFIGS` or a model file, with its options."""

    source: str
    options: dict[str, str]

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Return None if `text` names another kind of encoder, such as a run."""
        source, *assignments = [text] if Path(text).exists() else re.split(r",\s*(?=\w+=)", text)
        options = dict(assignment.split("=", 1) for assignment in assignments)
        if source.lower() in CONFIGS and not (Path(source) / "model.safetensors").exists():
            source = source.lower()
            allowed: tuple[str, ...] = ("path", "window") if source == CLAP else ("path",)
        elif Path(source).suffix.lower() in RUNTIMES_BY_SUFFIX:
            allowed = FILE_OPTIONS
        else:
            return None
        if unknown := options.keys() - allowed:
            raise InputError(
                f"encoder={text} has no option {min(unknown)}. It takes {', '.join(allowed)}.",
                parameter="encoder",
            )
        return cls(source, options)

    def load_embedder(self) -> PretrainedEmbedder:
        if self.source not in CONFIGS:
            return self._load_file(Path(self.source).expanduser())
        config = CONFIGS[self.source]
        path = Path(self.options["path"]).expanduser() if "path" in self.options else None
        if self.source in (CLAP, WHISPER):
            check_requirements(self.source)
            return self._load_transformer(config, path)
        if not path:
            check_requirements(self.source)
            is_birdnet = self.source == BIRDNET
            path = (
                downloads.BIRDNET_SOURCE.get_file()
                if is_birdnet
                else downloads.PERCH_SOURCE.get_file(downloads.PERCH_FILE_NAME)
            )
        model = read_model_file(path, output=None)
        return _create_embedder(config, model, path)

    def _load_transformer(
        self, config: PretrainedConfig, directory: Path | None
    ) -> PretrainedEmbedder:
        name = directory or config.name
        if config.name == WHISPER:
            published = downloads.open_transformers_model(downloads.WHISPER_SOURCE, directory)
            with report_corruption(name):
                return PretrainedEmbedder(config, whisper.build_graph(*published))
        window_size = self._get_window_size(config.sample_rate) or config.window_size
        if window_size not in (clap.HALF_WINDOW_SIZE, clap.FULL_WINDOW_SIZE):
            raise InputError(f"clap's window={self.options['window']} must be 5 or 10 seconds.")
        published = downloads.open_transformers_model(downloads.CLAP_SOURCE, directory)
        with report_corruption(name):
            graph = clap.build_audio_graph(*published, window_size)
        embedder = ClapEmbedder(replace(config, window_size=window_size), graph)
        embedder.directory = directory
        return embedder

    def _load_file(self, path: Path) -> PretrainedEmbedder:
        model = read_model_file(path, self.options.get("output"))
        known = _recognize_model(model)
        rate_text = self.options.get("rate") or model.metadata.get("sample_rate")
        if not rate_text and not known:
            raise InputError(f"{path} does not state its sample rate. Name it as {path},rate=HZ.")
        rate = (
            known.sample_rate if known and not rate_text else self._parse_number("rate", rate_text)
        )
        if not MIN_RATE <= rate <= MAX_RATE:
            raise InputError(
                f"{path}: rate={rate_text} must be from {MIN_RATE:,} to {MAX_RATE:,} Hz."
            )
        window_size = self._get_window_size(rate) or (model.input_shape or [0])[-1]
        if not 0 < window_size <= MAX_WINDOW_SIZE:
            raise InputError(
                f"{path} needs a window of at most {MAX_WINDOW_SIZE / rate:,.0f} s. Name it as "
                f"{path},window=SECONDS."
            )
        licence = known.licence if known else model.metadata.get("licence", UNSTATED_LICENCE)
        config = PretrainedConfig(
            name=path.name,
            licence=self.options.get("licence", licence),
            runtime=model.runtime,
            frontend=known.frontend if known else WAVEFORM,
            sample_rate=round(rate),
            window_size=window_size,
        )
        return _create_embedder(config, model, path)

    def _get_window_size(self, sample_rate: float) -> int:
        text = self.options.get("window")
        return round(self._parse_number("window", text) * sample_rate) if text else 0

    def _parse_number(self, option: str, text: str | None) -> float:
        try:
            if 0 < (value := float(text or "")) < math.inf:
                return value
        except ValueError:
            pass
        raise InputError(f"{self.source}: {option}={text} must be a positive number.")


def allows_commercial_use(licence: str) -> bool:
    """Return False for terms that are not stated, or that mention a restriction to other uses."""
    restriction = rf"\bNC\b|non-?\s?commercial|research|{UNSTATED_LICENCE}"
    return not re.search(restriction, licence, re.IGNORECASE)


def check_requirements(name: str) -> None:
    """Raise an `InputError` if a library that the named encoder needs is missing."""
    runtime, feature = CONFIGS[name].runtime, f"The encoder {name}"
    require_runtime(runtime, feature)
    if runtime == ONNX:
        require_modules(feature, "onnx", extra=EXTRA)


def find_obstacle(name: str) -> str | None:
    """Return why the named encoder cannot be loaded offline, if it cannot."""
    source = SOURCES[name]
    if not source.is_downloaded():
        return f"It has not been downloaded. Naming it once fetches {source.megabytes} MB."
    try:
        check_requirements(name)
    except InputError as error:
        return str(error)
    return None


def _recognize_model(model: ModelFile) -> PretrainedConfig | None:
    """Return the config of BirdNET or Perch, if `model` has that one's interface."""
    window_size = (model.input_shape or [0])[-1]
    if window_size == CONFIGS[BIRDNET].window_size and b"GLOBAL_AVG_POOL" in model.data:
        return CONFIGS[BIRDNET]
    if window_size == CONFIGS[PERCH].window_size and "spatial_embedding" in model.output_names:
        return CONFIGS[PERCH]
    return None


def _create_embedder(config: PretrainedConfig, model: ModelFile, path: Path) -> PretrainedEmbedder:
    *batch_shape, sample_count = model.input_shape or [0, 0]
    if max(batch_shape, default=0) > 1 or sample_count not in (0, config.window_size):
        raise InputError(
            f"{path} has an input of shape {model.input_shape}, but must take one window of "
            f"{config.window_size:,} samples."
        )
    config = replace(config, runtime=model.runtime, input_rank=len(batch_shape) + 1)
    return PretrainedEmbedder(config, model.data)
