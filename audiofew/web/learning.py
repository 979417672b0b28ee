"""Keeps a recognizer in step with the project's boxes and decisions."""

import threading
from collections import defaultdict
from collections.abc import Sequence

from audiofew.annotations import UNCERTAIN_LABEL, Event
from audiofew.embedding.loading import EncoderSource
from audiofew.errors import InputError
from audiofew.recognizer import Recognizer
from audiofew.review import Review
from audiofew.survey.store import DecisionStore
from audiofew.utils.hashing import hash_json
from audiofew.web.boxes import BoxEditor
from audiofew.web.library import Library
from audiofew.web.records import Box


class Learner:
    """Enrolls the boxes, and refits from the decisions. Nothing is recomputed until they change."""

    def __init__(
        self,
        library: Library,
        boxes: BoxEditor,
        decisions: DecisionStore,
        encoder: EncoderSource | None,
    ) -> None:
        self._library, self._boxes, self._decisions = library, boxes, decisions
        self._encoder = encoder
        self._review: Review | None = None
        self._enrolled_boxes: list[Box] = []
        self._files: list[str] = []
        self._lock = threading.Lock()

    def get_review(self) -> Review:
        """Return the review of the current boxes and recordings."""
        with self._lock:
            files, boxes = self._library.list_survey_files(), self._boxes.list_boxes()
            if self._review and (files, boxes) == (self._files, self._enrolled_boxes):
                return self._review
            review = Review(self._enroll(boxes), files, self._decisions)
            has_same_labels = {b.label for b in boxes} == {b.label for b in self._enrolled_boxes}
            if self._review and files == self._files and has_same_labels:
                review.results = self._review.results  # one more box needs no new full search
            self._review, self._files, self._enrolled_boxes = review, files, boxes
            return review

    def hash_training_data(self) -> str:
        """Return a hash that changes with the boxes and the decisions."""
        decisions = [
            (d.event[1:], d.verdict, d.new_label) for d in self._decisions.read_decisions()
        ]
        return hash_json([[box.model_dump() for box in self._boxes.list_boxes()], decisions])

    def _enroll(self, boxes: Sequence[Box]) -> Recognizer:
        clips = defaultdict[str, list[str]](list)
        marks: list[Event] = []
        for box in boxes:
            file = self._library.get_entry(box.recording).file
            if self._is_clip(box):
                clips[box.label].append(file)
            else:
                marks.append(box.to_event(file))
        files = sorted({mark.file for mark in marks})
        if any(mark.label != UNCERTAIN_LABEL for mark in marks):
            recognizer = Recognizer.enroll(files, annotations=marks, encoder=self._encoder)
            return recognizer.add(clips) if clips else recognizer
        if clips:
            return Recognizer.enroll(clips, encoder=self._encoder)
        raise InputError("There is no example yet. Draw a box around one sound, and label it.")

    def _is_clip(self, box: Box) -> bool:
        """Return whether `box` is a whole file, whose silence enrollment should trim."""
        if box.start or box.low or box.high or box.label == UNCERTAIN_LABEL:
            return False
        return box.end == self._library.read_format(box.recording).seconds
