"""Runs the detection, and serves its results."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Body, Response

from audiofew.errors import InputError
from audiofew.web.downloads import ReportFile, TableFormat, export_report
from audiofew.web.records import Region
from audiofew.web.report import OFFERED_THRESHOLDS
from audiofew.web.routes.common import AsciiJSONResponse, CurrentProject, create_attachment

router = APIRouter()


@router.post("/detection")
def start_detection(project: CurrentProject, resume: bool = False) -> None:
    project.jobs.start("detection", "Fitting the recognizer", partial(project.runs.detect, resume))


@router.get("/detections")
def list_detections(project: CurrentProject, recording: str) -> list[Region]:
    file = project.library.get_entry(recording).file
    if project.runs.latest is None:
        return []
    report = project.create_report()
    results = (result for result in report.run.results if result.file == file)
    events = [event for result in results for event in report.select_events(result)]
    return [Region(recording=recording, **event._asdict()) for event in events]


@router.get("/report")
def get_report(project: CurrentProject) -> Response:
    report = project.create_report()
    classes = [
        summary._asdict() | {"estimates": [estimate._asdict() for estimate in summary.estimates]}
        for summary in map(report.summarize_class, report.run.class_names)
    ]
    problems = [r.error or f"{r.file}: {r.warning}" for r in report.results if r.error or r.warning]
    content = {
        "run": report.run.directory.name,
        "classes": classes,
        "event_count": len(report.events),
        "recording_count": sum(not result.error for result in report.results),
        "seconds": sum(result.seconds for result in report.results),
        "problems": problems,
        "is_outdated": report.run.training_data_hash != project.learner.hash_training_data(),
    }
    return AsciiJSONResponse(content)


@router.get("/undated")
def list_undated_recordings(project: CurrentProject) -> Response:
    recordings = project.create_report().recordings
    return AsciiJSONResponse([recording.error for recording in recordings if recording.error])


@router.put("/threshold")
def set_threshold(
    project: CurrentProject, label: Annotated[str, Body()], threshold: Annotated[float, Body()]
) -> None:
    if threshold not in OFFERED_THRESHOLDS:
        raise InputError(f"threshold={threshold:g} is not one of {OFFERED_THRESHOLDS}.")
    project.store.write_threshold(label, threshold)


@router.get("/report/{file}")
def download_file(
    project: CurrentProject, file: ReportFile, format: TableFormat = "csv", interval: str = "1h"
) -> Response:
    return create_attachment(export_report(project.create_report(), file, format, interval))
