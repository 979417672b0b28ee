"""What each tab polls, and the overview that it reloads when that has changed."""

from collections import Counter
from dataclasses import asdict

from fastapi import APIRouter, Response

from audiofew.annotations import UNCERTAIN_LABEL
from audiofew.annotations.labels import unify_labels
from audiofew.version import __version__
from audiofew.web.guard import MAX_UPLOAD_BYTES
from audiofew.web.routes.common import AsciiJSONResponse, CurrentProject

router = APIRouter()


@router.get("/status")
async def get_status(project: CurrentProject) -> Response:
    # The jobs are read first, so that a finished job comes with the revision of its output.
    jobs = {kind: asdict(job) for kind, job in project.jobs.jobs.items()}
    run = project.runs.latest
    revision = f"{project.store.revision}/{run and run.directory.name}/{project.runs.can_resume}"
    return AsciiJSONResponse({"revision": revision, "jobs": jobs})


@router.delete("/jobs/{kind}")
def cancel_job(project: CurrentProject, kind: str) -> None:
    project.jobs.cancel(kind)


@router.get("/overview")
def get_overview(project: CurrentProject) -> Response:
    boxes, decisions = project.boxes.list_boxes(), project.decisions.read_decisions()
    labels = [box.label for box in boxes] + [d.annotation.label for d in decisions if d.annotation]
    spellings = unify_labels(labels)
    example_counts = Counter(spellings[label] for label in labels if label != UNCERTAIN_LABEL)
    overview = {
        "version": __version__,
        "root": str(project.root),
        "project_directory": str(project.directory),
        "max_upload_bytes": MAX_UPLOAD_BYTES,
        "classes": [{"label": label, "count": n} for label, n in sorted(example_counts.items())],
        "box_counts": Counter(box.recording for box in boxes),
        "decision_count": len(decisions),
        "page_counts": {
            kind: project.store.count_pages(kind)
            for kind in ("search", "clusters", "review", "sample")
        },
        "has_results": project.runs.latest is not None,
        "can_resume": project.runs.can_resume,
    }
    return AsciiJSONResponse(overview)
