"""Creates the embedder that a user names, or that a file holds."""

import json
import logging
from pathlib import Path
from typing import Any

import numpy as np

from audiofew.embedding.base import Embedder
from audiofew.embedding.catalog import CONFIGS, EncoderSpec, allows_commercial_use, find_obstacle
from audiofew.embedding.chain_embedders import ChainEmbedder, SpectrogramEmbedder
from audiofew.embedding.clap_embedder import ClapEmbedder
from audiofew.embedding.combined import CombinedEmbedder, Member
from audiofew.embedding.network import (
    GRAPH_NAMES,
    Network,
    NetworkConfig,
    import_torch_backend,
    select_weights,
)
from audiofew.embedding.pretrained import CLAP, MODEL_ARRAY, PretrainedConfig, PretrainedEmbedder
from audiofew.errors import InputError, format_list
from audiofew.utils.tensor_file import Arrays, Header, open_tensor_file, select_prefix

type EncoderSource = Path | str | Embedder | Any
"""A name, a run directory, a model or recognizer file, an `Embedder`, a `Chain`, or a list."""

BUNDLED_NAME, AUTO = "bundled", "auto"
NAMES = AUTO, BUNDLED_NAME, *CONFIGS
BUNDLED_ENCODER = Path(__file__).parent / "bundled" / "encoder.safetensors"
BUNDLED_CONFIG = BUNDLED_ENCODER.with_name("network.json")
MODEL_FILE_NAME = "model.safetensors"  # in a run directory

logger = logging.getLogger(__name__)


def resolve_model_path(path: Path | str) -> Path:
    path = Path(path).expanduser()
    return path / MODEL_FILE_NAME if path.is_dir() else path


def load_embedder(encoder: EncoderSource | None = None, commercial: bool = False) -> Embedder:
    """Return the embedder of `encoder`, by default the bundled one. Several get equal weights."""
    embedders = _load_named_embedders(encoder, commercial)
    if len(embedders) == 1:
        return next(iter(embedders.values()))
    return CombinedEmbedder.with_equal_weights(_create_members(embedders))


def load_members(
    encoder: EncoderSource | None, commercial: bool = False, required: str | None = None
) -> list[Member]:
    """Return a member for each encoder. `auto` includes `required` even if it must be downloaded."""
    return _create_members(_load_named_embedders(encoder, commercial, required))


def is_automatic(encoder: EncoderSource | None, commercial: bool) -> bool:
    return AUTO in _list_sources(encoder, commercial)


def _list_sources(encoder: EncoderSource | None, commercial: bool) -> list[EncoderSource]:
    sources = list(encoder) if isinstance(encoder, list | tuple) else [encoder]
    return [s for s in sources if s is not None] or [AUTO if commercial else BUNDLED_NAME]


def _load_named_embedders(
    encoder: EncoderSource | None, commercial: bool, required: str | None = None
) -> dict[str, Embedder]:
    sources = _list_sources(encoder, commercial)
    embedders: dict[str, Embedder] = {}
    for index, source in enumerate(sources):
        if source != AUTO and source not in sources[:index]:
            embedder = _load_source(source)
            if commercial and not allows_commercial_use(embedder.licence):
                raise InputError(
                    f"encoder={source} cannot be used with `commercial`: its licence is "
                    f"{embedder.licence}.",
                    parameter=["encoder", "commercial"],
                )
            _add_embedder(embedders, _get_name(source, embedder), embedder)
    if AUTO in sources:
        names = _list_available_names(commercial, required, loaded_names=list(embedders))
        embedders = {name: _load_source(name) for name in names} | embedders
    return embedders


def _list_available_names(
    commercial: bool, required: str | None, loaded_names: list[str]
) -> list[str]:
    """Return the other encoders that `auto` tries, and log why it leaves out the rest."""
    names, obstacles = [], []
    for name in (BUNDLED_NAME, *CONFIGS):
        if name in loaded_names:
            continue
        is_bundled = name == BUNDLED_NAME
        if commercial and (is_bundled or not allows_commercial_use(CONFIGS[name].licence)):
            obstacles.append(f"{name}: Its licence is non-commercial.")
        elif not is_bundled and name != required and (obstacle := find_obstacle(name)):
            obstacles.append(f"{name}: {obstacle}")
        else:
            names.append(name)
    if not names and not loaded_names:
        raise InputError(
            "No encoder for `commercial` use is at hand. Name one, as in encoder=clap."
            + format_list(obstacles),
            parameter=["commercial", "encoder"],
        )
    if obstacles:
        logger.info(f"auto leaves out these encoders:{format_list(obstacles)}")
    return names


def _get_name(source: EncoderSource, embedder: Embedder) -> str:
    """Return a name that can be stored, and so has no directories."""
    if isinstance(embedder, PretrainedEmbedder):
        return embedder.name
    if not isinstance(source, str | Path):
        return type(source).__name__
    name = Path(source).name
    return f"{name} (run)" if name in NAMES and resolve_model_path(source).is_file() else name


def _add_embedder(embedders: dict[str, Embedder], name: str, embedder: Embedder) -> None:
    unique_name, number = name, 1
    while unique_name in embedders:
        number += 1
        unique_name = f"{name} ({number})"
    embedders[unique_name] = embedder


def _create_members(embedders: dict[str, Embedder]) -> list[Member]:
    """Replace any combination, such as another recognizer's, by its members."""
    flattened: dict[str, Embedder] = {}
    for name, embedder in embedders.items():
        parts = (
            embedder.members if isinstance(embedder, CombinedEmbedder) else [Member(name, embedder)]
        )
        for part in parts:
            _add_embedder(flattened, part.name, part.embedder)
    return [Member.create(name, embedder) for name, embedder in flattened.items()]


def _load_source(encoder: EncoderSource) -> Embedder:
    if isinstance(encoder, Embedder):
        return encoder
    if encoder == BUNDLED_NAME and not resolve_model_path(BUNDLED_NAME).is_file():
        return create_embedder(load_bundled_network())
    if not isinstance(encoder, str | Path):
        return create_embedder(import_torch_backend("A Chain").convert_chain(encoder))
    if spec := EncoderSpec.parse(str(encoder)):
        return spec.load_embedder()

    path = Path(encoder).expanduser()
    is_hub_name = not path.exists() and str(encoder).count("/") == 1 and not path.parent.exists()
    if (is_hub_name or (path / "config.json").exists()) and path.suffix != ".safetensors":
        source = str(encoder if is_hub_name else path)
        return create_embedder(import_torch_backend(source).load_pretrained_network(source))
    if not (model_path := resolve_model_path(path)).is_file():
        raise InputError(
            f"encoder={encoder} is not a run directory with a {MODEL_FILE_NAME}, a model file, "
            f"a pretrained model's directory or Hub name, or one of {', '.join(NAMES)}.",
            parameter="encoder",
        )
    with open_tensor_file(model_path) as (header, arrays):
        return restore_embedder(header, arrays, str(model_path))


def restore_embedder(header: Header, arrays: Arrays, name: str) -> Embedder:
    """Invert `Embedder.to_state`. The contents of a model file or format 1 recognizer work too."""
    if "members" in header:
        records = enumerate(header["members"])
        return CombinedEmbedder([_restore_member(record, i, arrays, name) for i, record in records])
    if "pretrained" in header:
        config = PretrainedConfig(**header["pretrained"])
        embedder_class = ClapEmbedder if config.frontend == CLAP else PretrainedEmbedder
        return embedder_class(config, arrays[MODEL_ARRAY].tobytes())
    if "network" in header:
        return create_embedder(Network.from_state(header, arrays, name))
    weights, bundled = select_weights(arrays), load_bundled_network()
    if weights.keys() == bundled.weights.keys() and all(
        np.array_equal(weights[key], array) for key, array in bundled.weights.items()
    ):
        return create_embedder(bundled)
    backend = import_torch_backend("Its encoder")
    return create_embedder(backend.convert_model_state(header, weights, name))


def _restore_member(record: Header, index: int, arrays: Arrays, name: str) -> Member:
    embedder = restore_embedder(record["state"], select_prefix(f"members/{index}/", arrays), name)
    center = arrays.get(f"centers/{index}")
    if center is not None and center.shape != (embedder.dimension,):
        raise ValueError(f"the center of encoder {index} has the shape {center.shape}")
    max_frequency = record["max_frequency"] and float(record["max_frequency"])
    return Member(str(record["name"]), embedder, center, float(record["weight"]), max_frequency)


def create_embedder(network: Network) -> Embedder:
    return SpectrogramEmbedder(network) if network.config.mel else ChainEmbedder(network)


def load_bundled_network() -> Network:
    config = NetworkConfig.from_dict(json.loads(BUNDLED_CONFIG.read_bytes()))
    graphs = {name: get_bundled_graph_path(name).read_bytes() for name in GRAPH_NAMES}
    with open_tensor_file(BUNDLED_ENCODER) as (header, weights):
        return Network(config, header, weights, graphs, "The bundled encoder")


def get_bundled_graph_path(name: str) -> Path:
    return BUNDLED_ENCODER.with_name(f"{name}.onnx")
