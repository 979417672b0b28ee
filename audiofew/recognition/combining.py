"""Enrolls examples with several encoders, or with a pretrained one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from audiofew.embedding.base import Band, Embedder
from audiofew.embedding.catalog import CONFIGS, SPECIALISTS, find_obstacle
from audiofew.embedding.clap_embedder import ClapEmbedder
from audiofew.embedding.combined import CombinedEmbedder, Member
from audiofew.embedding.loading import BUNDLED_NAME, EncoderSource, is_automatic, load_members
from audiofew.errors import InputError
from audiofew.recognition.band import apply_requested_band, choose_band
from audiofew.recognition.example_embedder import (
    CombinedExampleEmbedder,
    ExampleEmbedder,
    get_mel_config,
)
from audiofew.recognition.examples import Example, encode_labels
from audiofew.recognition.weighting import fit_weights

FULL_BAND = Band(0.0, 16000.0)  # no named encoder uses more
MIN_TEXT_WEIGHT = 0.25


@dataclass(frozen=True)
class EncoderChoice:
    """Which encoders were tried. An update tries them again.

    Attributes:
        weights: By name, with 0 for each that was dropped.
        is_automatic: Whether they came from `auto`.
    """

    weights: dict[str, float]
    is_automatic: bool = False


class Candidates:
    """The encoders that an enrollment chooses from, each with its cache of embeddings."""

    def __init__(self, members: Sequence[Member], is_automatic: bool = False) -> None:
        self.members, self.is_automatic = list(members), is_automatic
        self.mel = get_mel_config(CombinedEmbedder.with_equal_weights(members))
        self._embedders = {m.name: ExampleEmbedder(m.embedder, self.mel, m.center) for m in members}

    @classmethod
    def load(
        cls, encoder: EncoderSource | None, commercial: bool, needs_text: bool = False
    ) -> Self:
        """Load what `encoder` names. With `needs_text` that must include CLAP, which is the default."""
        if needs_text and not encoder:
            encoder = "clap"
        members = load_members(encoder, commercial, required="clap" if needs_text else None)
        if needs_text and not any(isinstance(m.embedder, ClapEmbedder) for m in members):
            raise InputError(
                "`text` needs encoder=clap, alone or beside others.", ["text", "encoder"]
            )
        return cls(members, is_automatic(encoder, commercial))

    @classmethod
    def resume(cls, embedder: ExampleEmbedder, choice: EncoderChoice) -> Self:
        """Return those of a recognizer, and the named ones that it dropped if they are available."""
        if isinstance(embedder, CombinedExampleEmbedder):
            stored = {member.name: member for member in embedder.embedder.members}
            cached = embedder.member_embedders
        else:
            name = max(choice.weights, key=choice.weights.__getitem__)
            stored, cached = {name: Member(name, embedder.embedder)}, {name: embedder}
        members = []
        for name in choice.weights:
            if name in stored:
                members.append(stored[name])
            elif name == BUNDLED_NAME or (name in CONFIGS and not find_obstacle(name)):
                members += load_members(name)
        candidates = cls(members, choice.is_automatic)
        candidates._embedders |= cached
        return candidates

    def combine_equally(
        self, examples: Sequence[Example], band: Sequence[float] | None
    ) -> tuple[CombinedExampleEmbedder, Band]:
        """Return the embedder of all candidates, and its band for `examples`."""
        members = [replace(member, max_frequency=None) for member in self.members]
        combined = CombinedEmbedder.with_equal_weights(members)
        if not examples:
            if band:
                apply_requested_band(combined, band)  # refuses an invalid one
            chosen = Band(*map(float, band)) if band else FULL_BAND
            return CombinedExampleEmbedder(combined, self._embedders), chosen
        leader = combined.find_spectrogram_member() or max(
            members, key=lambda m: m.embedder.is_band_selective
        )
        chosen = choose_band(self._embedders[leader.name], examples, band)
        if combined.has_pretrained_member and not band and not any(e.high for e in examples):
            # A wider band costs a pretrained model no time, and is what it was trained on.
            nyquist = min(example.sample_rate for example in examples if example.label) / 2
            members = [
                m if m.center is not None else replace(m, max_frequency=chosen.high)
                for m in members
            ]
            combined = CombinedEmbedder.with_equal_weights(members)
            chosen = Band(chosen.low, max(chosen.high, min(nyquist, FULL_BAND.high)))
        return CombinedExampleEmbedder(combined, self._embedders), chosen

    def get_priors(self, class_count: int) -> list[float]:
        """With one class, `auto` leaves out the specialists: nothing shows that one suits it."""
        is_general = [member.name not in SPECIALISTS for member in self.members]
        if self.is_automatic and class_count == 1 and any(is_general):
            return list(map(float, is_general))
        return [1.0] * len(self.members)

    def choose(
        self, examples: Sequence[Example], band: Sequence[float] | None, needs_text: bool
    ) -> tuple[ExampleEmbedder, Band, EncoderChoice]:
        """Return the weighted embedder for `examples`, and its band."""
        combined, chosen_band = self.combine_equally(examples, band)
        members = combined.embedder.members
        weights = np.zeros(len(members))
        if len(members) == 1:
            weights[0] = 1
        elif examples:
            class_names, labels = encode_labels(examples)
            parts = combined.embed_parts(examples, chosen_band)
            weights = fit_weights(
                parts, labels, len(class_names), self.get_priors(len(class_names))
            )
        if needs_text:
            index = members.index(combined.embedder.get_text_member())
            weights[index] = max(weights[index], MIN_TEXT_WEIGHT)
            weights /= weights.sum()
        members = [replace(m, weight=float(w)) for m, w in zip(members, weights, strict=True)]
        choice = EncoderChoice({m.name: m.weight for m in members}, self.is_automatic)

        fastest = CombinedEmbedder(members).find_spectrogram_member()  # detection needs it
        kept = [member for member in members if member.weight or member is fastest]
        if len(kept) == 1 and kept[0].center is None:
            return self._embedders[kept[0].name], kept[0].limit_band(chosen_band), choice
        return CombinedExampleEmbedder(CombinedEmbedder(kept), self._embedders), chosen_band, choice


def select_detection_embedder(embedder: Embedder) -> Embedder:
    """Return the embedder that rescores the detector's candidates."""
    if not isinstance(embedder, CombinedEmbedder):
        return embedder
    member = embedder.find_spectrogram_member()
    return (member or max(embedder.members, key=lambda member: member.weight)).embedder
