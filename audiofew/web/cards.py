"""Applies a reviewer's verdict on a card to the decisions and the boxes."""

from collections.abc import Iterable, Mapping
from typing import Any

from audiofew.annotations import Event
from audiofew.errors import InputError
from audiofew.survey.decisions import Decision, Verdict
from audiofew.survey.store import DecisionStore
from audiofew.web.boxes import BoxEditor, normalize_class_name
from audiofew.web.library import Library
from audiofew.web.records import Box, Card, PageKind
from audiofew.web.store import ProjectStore


class CardEditor:
    def __init__(
        self, library: Library, store: ProjectStore, boxes: BoxEditor, decisions: DecisionStore
    ) -> None:
        self._library, self._store, self._boxes, self._decisions = library, store, boxes, decisions

    def add_page(self, kind: PageKind, title: str, events: Iterable[Event]) -> None:
        cards = [
            Card(recording=entry.id, score=event.probability, **event._asdict())
            for event in events
            if (entry := self._library.find_entry(event.file))
        ]
        self._store.add_page(kind, title, cards)

    def change_card(self, card_id: int, changes: Mapping[str, Any]) -> None:
        """Change a card's bounds or verdict. What its earlier verdict did is withdrawn.

        An accepted hit of a search becomes a box, because there may be no recognizer to refit yet.
        """
        with self._store.lock:
            kind, before = self._store.read_card(card_id)
            after = Card.model_validate(before.model_dump() | dict(changes))
            if (after.start, after.end) != (before.start, before.end):
                if kind == "sample":
                    raise InputError(
                        "A sampled detection is judged as it is: its bounds are fixed."
                    )
                bounds = self._boxes.normalize_region(after.model_copy(update={"low": None}))
                after.end = bounds.end
            if after.verdict == "accept":
                after.accepted_label = normalize_class_name(after.accepted_label or after.label)
            else:
                after.accepted_label = ""
            if kind == "search" and "accept" in (before.verdict, after.verdict):
                self._write_box(after)
            withdrawn = [
                d._replace(verdict=Verdict.UNDO) for d in self._list_decisions(kind, before)
            ]
            self._decisions.add([*withdrawn, *self._list_decisions(kind, after)])
            self._store.write_card(after)

    def _list_decisions(self, kind: PageKind, card: Card) -> list[Decision]:
        is_box = kind == "search" and card.verdict == "accept"
        if is_box or not (card.verdict and card.label):
            return []
        event = card.to_event(self._library.get_entry(card.recording).file, card.score)
        if card.verdict == "accept":  # the store turns a relabeling as the same class into ACCEPT
            return [Decision(event, Verdict.RELABEL, card.accepted_label, "web")]
        return [Decision(event, Verdict(card.verdict), source="web")]

    def _write_box(self, card: Card) -> None:
        box_id = f"card-{card.id}"
        if card.verdict != "accept":
            self._boxes.change_boxes([box_id], {"is_deleted": True})
            return
        fields = card.model_dump() | {"id": box_id, "label": card.accepted_label}
        if (card.low or 0) >= self._library.read_format(card.recording).sample_rate / 2:
            fields |= {"low": None, "high": None}
        self._boxes.add_boxes([Box.model_validate(fields)])
