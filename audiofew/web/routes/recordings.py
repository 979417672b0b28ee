"""Lists recordings, and serves their spectrograms and audio."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Response

from audiofew.audio.timestamps import read_start_time
from audiofew.web.media import Viewport, render_audio, render_spectrogram
from audiofew.web.routes.common import AsciiJSONResponse, CurrentProject, RawBody

Quantity = Annotated[float, Query(ge=0, le=1e9)]
PixelCount = Annotated[int, Query(ge=2, le=2048)]

router = APIRouter()


@router.get("/recordings")
def list_recordings(project: CurrentProject) -> Response:
    recordings = [
        {
            "id": entry.id,
            "site": entry.site,
            "name": entry.name,
            "start_time": entry.start_time and entry.start_time.isoformat(),
            "is_upload": entry.is_upload,
        }
        for entry in project.library.scan()
    ]
    return AsciiJSONResponse({"recordings": recordings, "problems": project.library.problems})


@router.get("/recording")
def get_recording(project: CurrentProject, recording: str) -> Response:
    entry, audio_format = (
        project.library.get_entry(recording),
        project.library.read_format(recording),
    )
    start = read_start_time(Path(entry.file))
    fields = {"id": entry.id, "site": entry.site, "name": entry.name, **audio_format._asdict()}
    return AsciiJSONResponse(fields | {"start_time": start and start.time.isoformat()})


@router.get("/spectrogram")
def get_spectrogram(
    project: CurrentProject,
    recording: str,
    start: Quantity,
    end: Quantity,
    low: Quantity,
    high: Quantity,
    width: PixelCount,
    height: PixelCount,
) -> Response:
    entry, audio_format = (
        project.library.get_entry(recording),
        project.library.read_format(recording),
    )
    viewport = Viewport(start, end, low, high, width, height)
    levels = render_spectrogram(entry.file, audio_format, viewport)
    return Response(levels, media_type="application/octet-stream")


@router.get("/audio")
def get_audio(
    project: CurrentProject,
    recording: str,
    start: Quantity,
    end: Quantity,
    slowdown: Annotated[float, Query(ge=0.1, le=100)] = 1,
) -> Response:
    entry, audio_format = (
        project.library.get_entry(recording),
        project.library.read_format(recording),
    )
    content = render_audio(entry.file, audio_format, start, end, slowdown)
    return Response(content, media_type="audio/wav")


@router.post("/uploads")
def upload_example(project: CurrentProject, name: str, content: RawBody, label: str = "") -> str:
    return project.boxes.add_upload(name, content, label).id
