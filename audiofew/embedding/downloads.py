"""The pinned sources of the named encoders. A file is fetched once, and its checksum is verified."""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from audiofew.embedding.graph_builder import GetWeight
from audiofew.embedding.runtimes import EXTRA
from audiofew.errors import InputError
from audiofew.utils.dependencies import require_modules
from audiofew.utils.filesystem import get_cache_directory, lock_path, write_atomically
from audiofew.utils.hashing import hash_file
from audiofew.utils.tensor_file import report_corruption

WEIGHTS_NAME = "model.safetensors"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class HubSource:
    """A commit of a repository on the Hugging Face Hub, whose own cache keeps the files.

    Attributes:
        checksums: The SHA-256 of each file that embedding audio needs, or "" if it is small.
    """

    repository: str
    revision: str
    checksums: Mapping[str, str]
    megabytes: int

    def is_downloaded(self) -> bool:
        return find_spec("huggingface_hub") is not None and all(
            map(self._find_file, self.checksums)
        )

    def get_file(self, name: str, directory: Path | None = None) -> Path:
        """Return the file in `directory`, which is the user's own copy, or else the Hub's."""
        if directory:
            if not (directory / name).is_file():
                raise InputError(f"There is no {name} in {directory}.")
            return directory / name
        require_modules(f"Downloading {self.repository}", "huggingface_hub", extra=EXTRA)
        path = self._find_file(name) or self._download_file(name)
        if checksum := self.checksums.get(name):
            _verify_checksum(path, checksum)
        return path

    def _find_file(self, name: str) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        path = try_to_load_from_cache(self.repository, name, revision=self.revision)
        return Path(path) if isinstance(path, str) else None

    def _download_file(self, name: str) -> Path:
        from huggingface_hub import hf_hub_download

        size_note = f" ({self.megabytes} MB)" if self.checksums.get(name) else ""
        logger.info(f"Downloading {name} of {self.repository}{size_note}")
        try:
            return Path(hf_hub_download(self.repository, name, revision=self.revision))
        except Exception as error:  # the client's and its transport's share no other base class
            raise InputError(
                f"Could not download {name} of {self.repository} from the Hugging Face Hub "
                f"({type(error).__name__}). Run again, or add ,path=COPY to the encoder's name."
            ) from None


@dataclass(frozen=True)
class ArchiveSource:
    """One file of a ZIP archive. It is kept in `models/` of audiofew's cache."""

    url: str
    member: str
    checksum: str
    directory_name: str
    megabytes: int

    @property
    def path(self) -> Path:
        return get_cache_directory() / "models" / self.directory_name / self.member

    def is_downloaded(self) -> bool:
        return self.path.is_file()

    def get_file(self) -> Path:
        if not self.is_downloaded():
            self._download_file()
        _verify_checksum(self.path, self.checksum)
        return self.path

    def _download_file(self) -> None:
        import zipfile

        from audiofew.datasets.download import TRANSFER_ERRORS, Archive, fetch_archive

        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with lock_path(self.path):
                if not self.is_downloaded():
                    archive = Archive(self.url.rpartition("/")[2], self.url)
                    archive_path = fetch_archive(archive, self.path.parent)
                    try:
                        with zipfile.ZipFile(archive_path) as zip_file:
                            write_atomically(self.path, zip_file.read(self.member))
                    finally:
                        archive_path.unlink()
        except (*TRANSFER_ERRORS, OSError, zipfile.BadZipFile, KeyError) as error:
            raise InputError(
                f"Could not download {self.url} ({type(error).__name__}). Run again, or put its "
                f"{self.member} in {self.path.parent}."
            ) from None


CLAP_SOURCE = HubSource(
    "laion/clap-htsat-fused",
    "365dea6ef167def6676140ed93bbc43f84dabb28",
    {
        "config.json": "",
        WEIGHTS_NAME: "3f648de6d030e17494be455d323b8d191233fbae0c7ce0ba745fd21a926a63a6",
    },
    megabytes=614,
)
WHISPER_SOURCE = HubSource(
    "openai/whisper-tiny",
    "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    {
        "config.json": "",
        WEIGHTS_NAME: "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395",
    },
    megabytes=151,
)
PERCH_FILE_NAME = "perch_v2.onnx"
PERCH_SOURCE = HubSource(
    "justinchuby/Perch-onnx",
    "da88bf8c37c0b3068fc706fe509f633b9fbd28c1",
    {PERCH_FILE_NAME: "bf0c8467a924cb074663970ca4a0ab1e143602121930209657d0dff5d5cefa1f"},
    megabytes=409,
)
BIRDNET_SOURCE = ArchiveSource(
    "https://zenodo.org/records/15050749/files/BirdNET_v2.4_tflite.zip",
    "audio-model.tflite",
    "55f3e4055b1a13bfa9a2452731d0d34f6a02d6b775a334362665892794165e4c",
    "birdnet-2.4",
    megabytes=77,
)


def open_transformers_model(
    source: HubSource, directory: Path | None
) -> tuple[dict[str, Any], GetWeight]:
    """Return a model's config, and a function that reads one of its weights."""
    config_path, weights_path = (
        source.get_file(n, directory) for n in ("config.json", WEIGHTS_NAME)
    )
    with report_corruption(weights_path.parent):
        weights = safetensors.safe_open(weights_path, "np")
        config = json.loads(config_path.read_bytes())
    return config, lambda name: weights.get_tensor(name).astype(np.float32, copy=False)


def _verify_checksum(path: Path, expected: str) -> None:
    if (actual := hash_file(path)) != expected:
        raise InputError(
            f"{path.resolve()} has the SHA-256 {actual}, not {expected}. Delete it, so that it is "
            "downloaded again."
        )
