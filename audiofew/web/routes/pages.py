"""Starts the jobs that fill pages of cards, and takes the verdicts on them."""

from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Path

from audiofew.web.records import Page, PageKind, Region
from audiofew.web.routes.common import CurrentProject

RowNumber = Annotated[int, Path(ge=1, lt=2**53)]
CardChanges = dict[Literal["start", "end", "verdict", "accepted_label"], Any]

router = APIRouter()


@router.get("/pages/{kind}/{number}")
def get_page(project: CurrentProject, kind: PageKind, number: RowNumber) -> Page:
    return project.store.read_page(kind, number)


@router.patch("/cards/{card_id}")
def change_card(project: CurrentProject, card_id: RowNumber, changes: CardChanges) -> None:
    project.cards.change_card(card_id, {str(key): value for key, value in changes.items()})


@router.post("/search/region")
def search_region(project: CurrentProject, region: Region) -> None:
    region = project.boxes.normalize_region(region)
    work = partial(project.searcher.search_region, region, project.config.encoder)
    project.jobs.start("search", "Searching for similar sounds", work)


@router.post("/search/text")
def search_text(
    project: CurrentProject, text: Annotated[str, Body(embed=True, pattern=r"\S", max_length=500)]
) -> None:
    work = partial(project.searcher.search_text, text, project.config.text_encoder)
    project.jobs.start("search", "Loading the text model, and searching", work)


@router.post("/clusters")
def cluster_sounds(project: CurrentProject) -> None:
    work = partial(project.searcher.cluster_sounds, project.config.encoder)
    project.jobs.start("clusters", "Grouping the sounds", work)


@router.post("/review")
def add_review_page(project: CurrentProject) -> None:
    project.jobs.start("review", "Learning from your examples", project.add_review_page)


@router.post("/sample")
def add_sample_page(project: CurrentProject, label: Annotated[str, Body(embed=True)]) -> None:
    project.jobs.start("sample", "Drawing a random sample", partial(project.add_sample_page, label))
