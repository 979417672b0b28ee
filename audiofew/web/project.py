"""A directory of recordings, together with the user's work on them, which is stored elsewhere."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import platformdirs
from filelock import FileLock, Timeout

from audiofew.embedding.loading import EncoderSource
from audiofew.errors import InputError
from audiofew.survey.recordings import TimeZone
from audiofew.survey.store import DecisionStore
from audiofew.utils.hashing import hash_json
from audiofew.web.boxes import BoxEditor
from audiofew.web.cards import CardEditor
from audiofew.web.jobs import JobRunner
from audiofew.web.learning import Learner
from audiofew.web.library import Library, NotFoundError
from audiofew.web.report import Report
from audiofew.web.runs import RunHistory
from audiofew.web.searching import Searcher
from audiofew.web.store import ProjectStore

DATABASE_NAME = "project.sqlite"
PAGE_SIZE = 12


@dataclass(frozen=True)
class ProjectConfig:
    """The settings that the user interface does not change.

    Attributes:
        encoder: That of the recognizer, of the search by a box, and of the clusters.
        text_encoder: That of the search by text.
        time_zone: The zone of the timestamps that state none.
    """

    encoder: EncoderSource | None = None
    text_encoder: EncoderSource = "clap"
    time_zone: TimeZone = None


class Project:
    """The recordings below `root`, which are only read, and the work that `directory` stores.

    Use it as a context manager. One process at a time can have a project open.
    """

    def __init__(
        self, root: Path, directory: Path | None = None, config: ProjectConfig | None = None
    ) -> None:
        self.root = Path(os.path.realpath(root.expanduser()))
        if not self.root.is_dir():
            raise InputError(f"{root} is not a directory. Name the one that holds the recordings.")
        directory = directory.expanduser() if directory else get_default_directory(self.root)
        self.directory = Path(os.path.realpath(directory))
        self.config = config or ProjectConfig()
        self._lock = _lock_directory(self.directory)

        self.store = ProjectStore(self.directory / DATABASE_NAME)
        self.decisions = DecisionStore(self.directory / "decisions.sqlite", self.root)
        (self.directory / "uploads").mkdir(exist_ok=True)
        self.library = Library(self.root, self.directory / "uploads")
        self.boxes = BoxEditor(self.library, self.store)
        self.cards = CardEditor(self.library, self.store, self.boxes, self.decisions)
        self.learner = Learner(self.library, self.boxes, self.decisions, self.config.encoder)
        self.searcher = Searcher(self.library, self.store, self.decisions, self.directory / "index")
        self.runs = RunHistory(self.library, self.learner, self.directory / "runs")
        self.jobs = JobRunner()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.jobs.stop()
        self._lock.release()

    def create_report(self) -> Report:
        if self.runs.latest is None:
            raise NotFoundError("There are no results yet. Run the detection first.")
        thresholds, decisions = self.store.read_thresholds(), self.decisions.read_decisions()
        return Report(self.runs.latest, thresholds, decisions, self.config.time_zone)

    def add_review_page(self) -> None:
        """Refit the recognizer, and add the page of its most doubtful detections."""
        events = self.learner.get_review().select_events(PAGE_SIZE)
        self.cards.add_page("review", "The most doubtful detections", events)

    def add_sample_page(self, label: str) -> None:
        events = self.create_report().draw_sample(label, PAGE_SIZE)
        self.cards.add_page("sample", label, events)


def get_projects_directory() -> Path:
    return platformdirs.user_data_path("audiofew") / "projects"


def get_default_directory(root: Path) -> Path:
    """Return a directory among the user's data: `root` may be read-only, or a card that is erased."""
    return get_projects_directory() / f"{root.name[:40]}-{hash_json(str(root))[:8]}"


def _lock_directory(directory: Path) -> FileLock:
    directory.mkdir(parents=True, exist_ok=True)
    if not (directory / DATABASE_NAME).exists() and any(directory.glob("[!.]*")):
        raise InputError(
            f"project={directory} holds other files. Name a new directory, or an earlier project.",
            parameter="project",
        )
    lock = FileLock(directory / ".lock", timeout=0, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"{directory} is open in another server. Use that one's address, or stop it."
        ) from None
    return lock
