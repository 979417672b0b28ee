"""Reads, edits, imports and exports boxes."""

from typing import Any, Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel

from audiofew.web.downloads import TableFormat, export_boxes
from audiofew.web.records import Box
from audiofew.web.routes.common import AsciiJSONResponse, CurrentProject, RawBody, create_attachment

router = APIRouter(prefix="/boxes")


class BoxChange(BaseModel):
    ids: list[str]
    changes: dict[Literal["start", "end", "low", "high", "label", "is_deleted"], Any]


@router.get("")
def list_boxes(project: CurrentProject, recording: str) -> list[Box]:
    return project.store.read_boxes(recording)


@router.post("")
def add_box(project: CurrentProject, box: Box) -> None:
    project.boxes.add_boxes([box])


@router.patch("")
def change_boxes(project: CurrentProject, change: BoxChange) -> None:
    project.boxes.change_boxes(
        change.ids, {str(key): value for key, value in change.changes.items()}
    )


@router.post("/import")
def import_table(
    project: CurrentProject,
    name: str,
    content: RawBody,
    recording: str | None = None,
    label_column: str | None = None,
) -> Response:
    outcome = project.boxes.import_table(name, content, recording, label_column)
    return AsciiJSONResponse(outcome._asdict())


@router.get("/export")
def export_table(project: CurrentProject, format: TableFormat = "csv") -> Response:
    return create_attachment(export_boxes(project.boxes.list_boxes(), project.library, format))
