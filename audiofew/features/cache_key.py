"""The feature cache's key: a hash of everything that determines the stored values."""

import inspect
import json
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from audiofew.audio.reader import Clip
from audiofew.audio.transform import WaveformTransform
from audiofew.component import find_user_sources, is_built_in
from audiofew.features.base import Features
from audiofew.utils.hashing import fingerprint_files, hash_json

PACKAGE_DIRECTORY = Path(__file__).parents[1]
SOURCE_PACKAGES = "audio", "features"


def compute_cache_key(
    features: Features, clips: Sequence[Clip], transforms: Sequence[WaveformTransform]
) -> str:
    """Hash the audio, the arguments, and the source code of the features and the transforms.

    If the features' code or arguments cannot be hashed, as for a class defined in a notebook, the
    key is random, so the cache entry is never reused.
    """
    has_source = is_built_in(type(features)) or find_user_sources(features)
    if not has_source or features.find_unserializable_arguments():
        return uuid.uuid4().hex
    paths = dict.fromkeys(clip.path for clip in clips)
    path_indices = {path: index for index, path in enumerate(paths)}
    settings = {
        "features": _describe_stored_features(features),
        "segments": [(path_indices[clip.path], clip.start, clip.end) for clip in clips],
        "transforms": [repr(transform) for transform in transforms],
    }
    canonical_settings = json.loads(json.dumps(settings), parse_int=float)  # 10 equals 10.0
    source_paths = _find_source_paths(features, transforms)
    return hash_json(
        [canonical_settings, fingerprint_files(paths), fingerprint_files(source_paths)]
    )


def _describe_stored_features(features: Features) -> dict[str, Any]:
    description = features.describe()
    if not is_built_in(type(features)):  # a subclass may use any argument in `forward`
        return description
    description["name"] = type(features).forward.__qualname__
    ignored_names = features.compression_arguments
    return {name: value for name, value in description.items() if name not in ignored_names}


def _find_source_paths(features: Features, transforms: Sequence[WaveformTransform]) -> list[Path]:
    package_paths = [
        path
        for package in SOURCE_PACKAGES
        for path in sorted((PACKAGE_DIRECTORY / package).glob("*.py"))
    ]
    transform_paths = [
        Path(inspect.getfile(type(transform)))
        for transform in transforms
        if is_built_in(type(transform))
    ]
    return [*package_paths, *transform_paths, *find_user_sources(features, *transforms)]
