"""Maps a candidate's evidence to the probability that it is an event of its class."""

import functools
import json
from enum import StrEnum
from pathlib import Path

import numpy as np

from audiofew.dsp.arrays import sigmoid

CALIBRATION_PATH = Path(__file__).with_name("calibration.json")
EVIDENCE_NAMES = "logit", "length_prior", "kernel", "ridge", "cosine", "constant"
EMBEDDING_COLUMNS = slice(3, 5)
BEST_EMBEDDING_SCORES = 0.9, 1.0


class EnrollmentKind(StrEnum):
    """The kinds of enrollment that have their own calibration."""

    ONE_MARK = "one mark"
    MARKS = "marks"
    CLIPS = "clips"
    CLEAN_CLASSES = "clean clips of several classes"

    def get_key(self, has_embedder: bool) -> str:
        return f"{self}, {'with' if has_embedder else 'without'} embedder"


def stack_evidence(
    logits: np.ndarray, length_priors: np.ndarray, kernel_scores: np.ndarray
) -> np.ndarray:
    """Return (candidates, `EVIDENCE_NAMES`), with the most favourable embedding scores.

    A candidate that is improbable even with those does not have to be embedded.
    """
    constants = np.tile([*BEST_EMBEDDING_SCORES, 1], (len(logits), 1))
    return np.column_stack([logits, length_priors, kernel_scores, constants])


def compute_probabilities(evidence: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Multiply logistic factors with (factors, `EVIDENCE_NAMES`) `coefficients`.

    The first factor asks whether a candidate is the class rather than another sound of the same
    recordings. The second rejects sounds that have nothing in common with the examples, however
    well they fit otherwise.
    """
    return sigmoid(np.einsum("ie,fe->if", evidence, coefficients)).prod(axis=1)


@functools.cache
def load_coefficients(enrollment_kind: EnrollmentKind, has_embedder: bool) -> np.ndarray:
    """Return the coefficients that `benchmarks.calibrate_detector` fitted on real recordings."""
    factors = json.loads(CALIBRATION_PATH.read_bytes())[enrollment_kind.get_key(has_embedder)]
    return np.array([[factor.get(name, 0.0) for name in EVIDENCE_NAMES] for factor in factors])
