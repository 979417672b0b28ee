"""Fills pages with the hits of a search, and with the typical sounds of clusters."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from audiofew.annotations import UNCERTAIN_LABEL
from audiofew.embedding.loading import EncoderSource
from audiofew.index.encoders import get_encoder_name
from audiofew.index.hits import Hit, Interval
from audiofew.index.sound_index import SoundIndex
from audiofew.survey.store import DecisionStore
from audiofew.utils.hashing import hash_json
from audiofew.web.library import Library
from audiofew.web.records import Card, Region
from audiofew.web.store import ProjectStore

HIT_COUNT = 12


class Searcher:
    """Keeps one index per encoder in `directory`, and updates it before each use."""

    def __init__(
        self, library: Library, store: ProjectStore, decisions: DecisionStore, directory: Path
    ) -> None:
        self._library, self._store, self._decisions = library, store, decisions
        self._directory = directory

    def search_region(self, region: Region, encoder: EncoderSource | None) -> None:
        entry = self._library.get_entry(region.recording)
        hits = self._update_index(encoder).search(
            entry.file,
            region.start,
            region.end,
            band=(region.low or 0, region.high) if region.high else None,
            top_k=HIT_COUNT,
            exclude=self._list_known_intervals(),
        )
        label = "" if region.label == UNCERTAIN_LABEL else region.label
        cards = self._create_cards(hits, label=label, low=region.low, high=region.high)
        title = f"Like {label or 'the sound'} at {region.start:.2f} s in {entry.name}"
        self._store.add_page("search", title.encode(errors="replace").decode(), cards)

    def search_text(self, text: str, encoder: EncoderSource) -> None:
        index = self._update_index(encoder)
        hits = index.search_text(text, top_k=HIT_COUNT, exclude=self._list_known_intervals())
        self._store.add_page("search", f"Like “{text}”", self._create_cards(hits))

    def cluster_sounds(self, encoder: EncoderSource | None) -> None:
        clustering = self._update_index(encoder).cluster()
        cards = []
        for cluster in clustering.clusters:
            extent = f"{cluster.seconds / 60:,.1f} min in {cluster.file_count:,} recording(s)"
            cards += self._create_cards(cluster.typical, group=f"Cluster {cluster.name}: {extent}")
        cards += self._create_cards(clustering.unusual, group="The most unusual moments")
        self._store.add_page("clusters", f"{len(clustering.clusters)} kinds of sound", cards)

    def _update_index(self, encoder: EncoderSource | None) -> SoundIndex:
        directory = self._directory / hash_json(get_encoder_name(encoder))
        return SoundIndex.build(self._library.list_survey_files(), directory, encoder=encoder)

    def _list_known_intervals(self) -> Sequence[Interval]:
        """Return what is marked or decided already, so that a repeated search finds new hits."""
        files = {entry.id: entry.file for entry in self._library.entries}
        boxes = [box for box in self._store.read_boxes() if box.recording in files]
        decided = [decision.event for decision in self._decisions.read_decisions()]
        return [*(box.to_event(files[box.recording]) for box in boxes), *decided]

    def _create_cards(self, hits: Iterable[Hit], **fields: object) -> list[Card]:
        return [
            Card.model_validate(hit._asdict() | {"recording": entry.id, "label": ""} | fields)
            for hit in hits
            if (entry := self._library.find_entry(hit.file))
        ]
