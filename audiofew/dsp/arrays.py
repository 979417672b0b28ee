"""Operations on any array that follows the array API standard.

Functions that take an `Array` are computed by NumPy, and traced into an ONNX graph on export.
"""

from typing import Any

type Array = Any

MIN_NORM = 1e-12


def normalize_rows(vectors: Array) -> Array:
    """Scale each vector along the last axis to unit length. A zero vector stays zero."""
    xp = vectors.__array_namespace__()
    norms = xp.sqrt(xp.sum(vectors * vectors, axis=-1, keepdims=True))
    return vectors / xp.maximum(norms, MIN_NORM)


def softmax(logits: Array) -> Array:
    """Return the softmax along the last axis."""
    xp = logits.__array_namespace__()
    exponentials = xp.exp(logits - xp.max(logits, axis=-1, keepdims=True))
    return exponentials / xp.sum(exponentials, axis=-1, keepdims=True)


def sigmoid(logits: Array) -> Array:
    """Return the logistic function, in a form that cannot overflow."""
    return 0.5 + 0.5 * logits.__array_namespace__().tanh(0.5 * logits)
