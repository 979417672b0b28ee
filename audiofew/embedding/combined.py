"""Joins several embedders, so that a cosine is the weighted mean of theirs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from audiofew.dsp.arrays import normalize_rows
from audiofew.embedding.base import Band, Embedder
from audiofew.embedding.chain_embedders import SpectrogramEmbedder
from audiofew.embedding.clap_embedder import ClapEmbedder
from audiofew.embedding.pretrained import PretrainedEmbedder
from audiofew.errors import InputError
from audiofew.utils.tensor_file import Arrays, Header, add_prefix


@dataclass(frozen=True, eq=False)
class Member:
    """One embedder of a combination.

    Attributes:
        center: Is subtracted from each embedding, so that unrelated sounds have low cosines. None
            for a trained chain, whose whitening does that.
        weight: Its share of a cosine. With 0 it is stored, but never run.
        max_frequency: Caps every band that it is given.
    """

    name: str
    embedder: Embedder
    center: np.ndarray | None = None
    weight: float = 1.0
    max_frequency: float | None = None

    @classmethod
    def create(cls, name: str, embedder: Embedder) -> Self:
        if isinstance(embedder, PretrainedEmbedder):
            return cls(name, embedder, embedder.compute_center())
        return cls(name, embedder)

    def limit_band(self, band: Band) -> Band:
        return Band(band.low, min(band.high, self.max_frequency or band.high))

    def center_embeddings(self, embeddings: np.ndarray) -> np.ndarray:
        return embeddings if self.center is None else normalize_rows(embeddings - self.center)


class CombinedEmbedder(Embedder):
    """Concatenates the members' centred embeddings, each scaled by the root of its weight.

    Attributes:
        active_members: Those whose weight is not 0.
    """

    def __init__(self, members: Sequence[Member]) -> None:
        self.members = list(members)
        self.active_members = [member for member in members if member.weight > 0]
        if abs(sum(member.weight for member in self.active_members) - 1) > 1e-6:
            raise ValueError("the weights of its encoders do not sum to 1")
        embedders = [member.embedder for member in self.active_members]
        self.name = " + ".join(member.name for member in self.active_members)
        self.sample_rate = max(embedder.sample_rate for embedder in embedders)
        self.dimension = sum(embedder.dimension for embedder in embedders)
        self.is_band_selective = any(embedder.is_band_selective for embedder in embedders)
        self.licence = "; ".join(f"{member.name}: {member.embedder.licence}" for member in members)
        if self._find_text_member():
            self.embed_text = self._embed_text

    @classmethod
    def with_equal_weights(cls, members: Sequence[Member]) -> Self:
        return cls([replace(member, weight=1 / len(members)) for member in members])

    @property
    def has_pretrained_member(self) -> bool:
        return any(member.center is not None for member in self.active_members)

    def find_spectrogram_member(self) -> Member | None:
        """Return the first member on mel features. Those are far faster than all others."""
        return next((m for m in self.members if isinstance(m.embedder, SpectrogramEmbedder)), None)

    def with_band(self, band: Band) -> Self:
        return type(self)(
            [replace(m, embedder=m.embedder.with_band(m.limit_band(band))) for m in self.members]
        )

    def embed_waveform(self, waveform: np.ndarray, sample_rate: int) -> np.ndarray:
        return self.embed([waveform], sample_rate)[0]

    def embed(self, waveforms: Sequence[np.ndarray], sample_rate: int) -> np.ndarray:
        return self.join_parts(
            [
                m.center_embeddings(m.embedder.embed(waveforms, sample_rate))
                for m in self.active_members
            ]
        )

    def join_parts(self, parts: Sequence[np.ndarray]) -> np.ndarray:
        """Combine the (rows, dimension) centred embeddings of each active member."""
        pairs = zip(self.active_members, parts, strict=True)
        return np.hstack([np.float32(member.weight**0.5) * part for member, part in pairs])

    def split_parts(self, embeddings: np.ndarray) -> list[np.ndarray]:
        """Invert `join_parts`, up to rounding."""
        stops = np.cumsum([member.embedder.dimension for member in self.active_members])
        return [normalize_rows(part) for part in np.hsplit(embeddings, stops[:-1])]

    def get_text_member(self) -> Member:
        if member := self._find_text_member():
            return member
        raise InputError("`text` needs the encoder clap.", parameter="text")

    def expand_text_embeddings(self, embeddings: np.ndarray) -> np.ndarray:
        """Map the text member's own vectors to this embedder's space, with zeros for the others."""
        text_member = self.get_text_member()
        parts = [
            embeddings
            if m is text_member
            else np.zeros((len(embeddings), m.embedder.dimension), "f4")
            for m in self.active_members
        ]
        return np.hstack(parts)

    def get_training_sources(self) -> Sequence[str]:
        return [source for m in self.active_members for source in m.embedder.get_training_sources()]

    def to_state(self) -> tuple[Header, Arrays]:
        records: list[Header] = []
        arrays: Arrays = {}
        for index, member in enumerate(self.members):
            header, member_arrays = member.embedder.to_state()
            fields = "name", "weight", "max_frequency"
            records.append({field: getattr(member, field) for field in fields} | {"state": header})
            arrays |= add_prefix(f"members/{index}/", member_arrays)
            if member.center is not None:
                arrays[f"centers/{index}"] = member.center
        return {"members": records}, arrays

    def _find_text_member(self) -> Member | None:
        return next((m for m in self.active_members if isinstance(m.embedder, ClapEmbedder)), None)

    def _embed_text(self, texts: Sequence[str]) -> np.ndarray:
        embedder = self.get_text_member().embedder
        assert isinstance(embedder, ClapEmbedder)
        return self.expand_text_embeddings(embedder.embed_text(texts))


def list_embedders(embedder: Embedder) -> list[Embedder]:
    """Return the embedders of a combination's members, or else `embedder` alone."""
    if isinstance(embedder, CombinedEmbedder):
        return [member.embedder for member in embedder.members]
    return [embedder]
