"""Detection over all recordings. A run keeps its own recognizer, so later edits do not affect it.

Run N is the directory `N`, which holds the recognizer and, once the search has finished, the results.
"""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote_to_bytes

from audiofew.annotations import Event
from audiofew.detection.job import search_files
from audiofew.detection.search import DetectionResult
from audiofew.recognition.inputs import list_inputs
from audiofew.recognizer import Recognizer
from audiofew.utils.filesystem import build_directory, remove_path, write_atomically
from audiofew.web.learning import Learner
from audiofew.web.library import Library

RECOGNIZER_NAME = "recognizer.safetensors"
HASH_NAME = "training-data.txt"
RESULTS_NAME = "results.json"
CANDIDATE_THRESHOLD = 0.2


@dataclass(frozen=True)
class Run:
    """A finished run. `results` hold all events from `CANDIDATE_THRESHOLD` up."""

    directory: Path
    class_names: list[str]
    results: list[DetectionResult]
    training_data_hash: str

    def list_candidates(self) -> list[Event]:
        return [event for result in self.results for event in result.events]


class RunHistory:
    """The last finished run in `directory`, and the unfinished one after it, if any."""

    def __init__(self, library: Library, learner: Learner, directory: Path) -> None:
        self._library, self._learner, self._directory = library, learner, directory
        finished = [path for path in self._list_runs() if (path / RESULTS_NAME).exists()]
        self.latest = self._read_run(finished[-1]) if finished else None

    @property
    def can_resume(self) -> bool:
        return any(not (path / RESULTS_NAME).exists() for path in self._list_runs()[-1:])

    def detect(self, resume: bool) -> None:
        """Search with the current recognizer or, with `resume`, with the unfinished run's."""
        directory = self._list_runs()[-1] if resume and self.can_resume else self._create_run()
        recognizer = Recognizer.load(directory / RECOGNIZER_NAME)
        inputs = list_inputs(self._library.list_survey_files())
        results = search_files(recognizer.detection_model, recognizer.detection_embedder, inputs)
        records = {
            entry.id: result._asdict()
            | {"events": [event[1:] for event in result.select_events(CANDIDATE_THRESHOLD)]}
            for result in results
            if (entry := self._library.find_entry(result.file))
        }
        content = {"class_names": recognizer.classes, "results": records}
        write_atomically(directory / RESULTS_NAME, json.dumps(content))
        self.latest = self._read_run(directory)
        for path in self._list_runs()[:-1]:
            remove_path(path)

    def _list_runs(self) -> list[Path]:
        return sorted(self._directory.glob("[0-9]*"), key=lambda path: int(path.name))

    def _create_run(self) -> Path:
        training_data_hash = self._learner.hash_training_data()
        recognizer = self._learner.get_review().refit_recognizer()

        def write_files(directory: Path) -> None:
            recognizer.save(directory / RECOGNIZER_NAME)
            (directory / HASH_NAME).write_text(training_data_hash)

        number = max((int(path.name) for path in self._list_runs()), default=0) + 1
        build_directory(self._directory / str(number), write_files)
        return self._directory / str(number)

    def _read_run(self, directory: Path) -> Run:
        content = json.loads((directory / RESULTS_NAME).read_text())
        results = []
        for recording_id, fields in content["results"].items():
            file = str(self._library.root / os.fsdecode(unquote_to_bytes(recording_id)))
            events = [Event(file, *event) for event in fields["events"]]
            results.append(DetectionResult(**fields | {"file": file, "events": events}))
        return Run(directory, content["class_names"], results, (directory / HASH_NAME).read_text())
