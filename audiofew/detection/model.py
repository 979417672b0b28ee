"""A fitted detector, and its state in a recognizer file."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from audiofew.detection.calibration import EVIDENCE_NAMES
from audiofew.detection.embedding_view import EmbeddingView
from audiofew.detection.intervals import FEATURE_COUNT, MAX_LENGTH, MIN_LENGTH
from audiofew.detection.proposer import LengthModel, Proposer
from audiofew.detection.verifier import Verifier
from audiofew.dsp.band_power import BAND_COUNT, Resolution
from audiofew.utils.tensor_file import Arrays, Header, add_prefix, check_format, select_prefix

FORMAT = 1
MIN_FRAME_SECONDS, MAX_FRAME_SECONDS = 2.0**-20, 2.0**10
MAX_WINDOWS_PER_FRAME, MAX_SLOWDOWN = 2**20, 2**10


class SelfCheck(NamedTuple):
    """How many of a class's examples a detector finds that was fitted without them.

    Attributes:
        recovered_count: None with a single example.
        problem: Why the examples work badly, or empty.
    """

    label: str
    example_count: int
    recovered_count: int | None
    problem: str


@dataclass(frozen=True, eq=False)
class ClassModel:
    """The detector of one class.

    Attributes:
        min_score: A proposal below it is no candidate.
        length_preference: Added to a score per unit of log length in suppression.
        view: None if it was fitted without an embedder.
        coefficients: The calibration, as `compute_probabilities` takes it.
        band: The frequency bounds of its events in Hz.
        min_sample_rate: The lowest rate that holds enough of the class to search for it.
        steady_spectrum: The energy per band if the class is a steady sound, or else None.
    """

    label: str
    resolution: Resolution
    proposer: Proposer
    min_score: float
    length_preference: float
    view: EmbeddingView | None
    verifier: Verifier
    coefficients: np.ndarray
    band: tuple[float, float]
    min_sample_rate: float
    steady_spectrum: np.ndarray | None

    @property
    def typical_seconds(self) -> float:
        return self.proposer.length_model.typical_length * self.resolution.frame_seconds

    def to_state(self) -> tuple[Header, Arrays]:
        header = {
            "label": self.label,
            "resolution": self.resolution._asdict(),
            "length_model": asdict(self.proposer.length_model),
            "intercept": self.proposer.intercept,
            "min_score": self.min_score,
            "length_preference": self.length_preference,
            "view": self.view and self.view._asdict(),
            "band": self.band,
            "min_sample_rate": self.min_sample_rate,
        }
        arrays = {
            "weights": self.proposer.weights,
            "anchors": self.verifier.anchors.astype(np.float16),
            "kernel_weights": self.verifier.kernel_weights,
            "embedding_weights": self.verifier.embedding_weights,
            "embedding_mean": self.verifier.embedding_mean,
            "coefficients": self.coefficients,
        }
        if self.steady_spectrum is not None:
            arrays["steady_spectrum"] = self.steady_spectrum
        return header, arrays

    @classmethod
    def from_state(cls, header: Header, arrays: Arrays) -> Self:
        lengths = header["length_model"]
        length_model = LengthModel(
            tuple(map(int, lengths["lengths"])),
            float(lengths["log_mean"]),
            float(lengths["log_variance"]),
            int(lengths["reach"]),
        )
        verifier = Verifier(
            arrays["anchors"].astype(np.float32),
            arrays["kernel_weights"],
            arrays["embedding_weights"],
            arrays["embedding_mean"],
        )
        low, high = map(float, header["band"])
        model = cls(
            str(header["label"]),
            Resolution(**_to_floats(header["resolution"])),
            Proposer(length_model, arrays["weights"], float(header["intercept"])),
            float(header["min_score"]),
            float(header["length_preference"]),
            EmbeddingView(**_to_floats(header["view"])) if header["view"] else None,
            verifier,
            arrays["coefficients"],
            (low, high),
            float(header["min_sample_rate"]),
            arrays.get("steady_spectrum"),
        )
        model._validate()
        return model

    def _validate(self) -> None:
        """Raise a `ValueError` if a damaged file would fail later, or exhaust the memory."""
        frame_seconds, window_seconds, low, high = self.resolution
        length_model, verifier = self.proposer.length_model, self.verifier
        lengths, dimension = length_model.lengths, len(verifier.embedding_mean)
        conditions = {
            "frame length": MIN_FRAME_SECONDS <= frame_seconds <= MAX_FRAME_SECONDS,
            "window length": 0.25 <= frame_seconds / window_seconds <= MAX_WINDOWS_PER_FRAME,
            "band": 0 <= low < high <= 1e6,
            "lengths": MIN_LENGTH <= min(lengths) <= max(lengths) == lengths[-1] <= MAX_LENGTH,
            "length prior": length_model.log_variance > 0
            and 1 <= length_model.typical_length <= 2 * MAX_LENGTH,
            "reach": MIN_LENGTH <= length_model.reach <= 3 * MAX_LENGTH,
            "view": self.view is None
            or (
                0 <= self.view.low < self.view.high < np.inf
                and 0 < self.view.padding <= 1
                and 0 <= self.view.lead <= 1
                and 1 / MAX_SLOWDOWN <= self.view.slowdown <= MAX_SLOWDOWN
            ),
            "weights": self.proposer.weights.shape == (FEATURE_COUNT,),
            "anchors": verifier.anchors.shape == (len(verifier.kernel_weights), FEATURE_COUNT),
            "embedding weights": verifier.embedding_weights.shape == (2, dimension)
            and bool(dimension) == (self.view is not None),
            "calibration": self.coefficients.shape[1:] == (len(EVIDENCE_NAMES),),
            "spectrum": self.steady_spectrum is None or self.steady_spectrum.shape == (BAND_COUNT,),
        }
        for name, is_valid in conditions.items():
            if not is_valid:
                raise ValueError(f"the detector of {self.label} has an invalid {name}")


@dataclass(frozen=True)
class DetectionModel:
    """The detectors of all classes. It holds weights and embeddings, but no audio."""

    classes: list[ClassModel]
    self_checks: list[SelfCheck]

    def to_state(self) -> tuple[Header, Arrays]:
        headers: list[Header] = []
        arrays: Arrays = {}
        for index, model in enumerate(self.classes):
            class_header, class_arrays = model.to_state()
            headers.append(class_header)
            arrays |= add_prefix(f"{index}/", class_arrays)
        self_checks = [check._asdict() for check in self.self_checks]
        return {"format": FORMAT, "classes": headers, "self_checks": self_checks}, arrays

    @classmethod
    def from_state(cls, header: Header, arrays: Arrays) -> Self:
        check_format(header["format"], FORMAT)
        classes = [
            ClassModel.from_state(class_header, select_prefix(f"{index}/", arrays))
            for index, class_header in enumerate(header["classes"])
        ]
        return cls(classes, [SelfCheck(**check) for check in header["self_checks"]])


def _to_floats(values: dict[str, Any]) -> dict[str, float]:
    return {name: float(value) for name, value in values.items()}
