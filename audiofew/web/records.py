"""What a project stores, which is also what the API sends and receives."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from audiofew.annotations import Event

type Quantity = Annotated[float, Field(ge=0, allow_inf_nan=False)]
type Label = Annotated[str, Field(max_length=200)]
type PageKind = Literal["search", "clusters", "review", "sample"]
type CardVerdict = Literal["accept", "reject", "unsure"]


class Region(BaseModel):
    """A labelled rectangle of a recording's spectrogram, in seconds and Hz."""

    recording: str
    start: Quantity
    end: Quantity
    low: Quantity | None = None
    high: Quantity | None = None
    label: Label = ""

    def to_event(self, file: str, probability: float = 1.0) -> Event:
        return Event(
            file, self.start, self.end, self.label, probability, self.low or None, self.high
        )


class Box(Region):
    """An annotation. A deleted one is kept, so that undo can restore it."""

    id: Annotated[str, Field(min_length=1, max_length=64)]
    is_deleted: bool = False


class Card(Region):
    """A hit or a detection on a page.

    Attributes:
        label: What the search or the detector took it for, or empty.
        group: Its cluster's description.
        accepted_label: The class that the reviewer gave it, if `verdict` is accept.
    """

    id: int = 0
    score: float
    group: str = ""
    verdict: CardVerdict | None = None
    accepted_label: Label = ""


class Page(BaseModel):
    """The cards of one search, clustering, review round or sample. `number` counts per kind."""

    kind: PageKind
    number: int
    title: str
    cards: list[Card]
