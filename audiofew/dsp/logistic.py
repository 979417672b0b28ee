"""Weighted logistic regression, for several weightings of the same rows at once."""

import numpy as np

from audiofew.dsp.arrays import sigmoid


def solve_logistic(
    inputs: np.ndarray,
    targets: np.ndarray,
    row_weights: np.ndarray,
    penalty: float,
    step_count: int = 45,
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise the weighted log loss plus an L2 penalty by Nesterov's accelerated gradient descent.

    Cross-validation folds share their matrix products, so they cost little more than one fit.

    Args:
        inputs: (rows, features) float32, each row with a norm of at most 1.
        targets: (rows,) zeros and ones.
        row_weights: (fits, rows). The weights of each fit sum to 1.
        penalty: The factor of half the squared norm of the coefficients.

    Returns:
        The (fits, features) coefficients and the (fits,) intercepts.
    """
    mean = row_weights[0] @ inputs
    centered = inputs - mean
    # The loss's curvature is at most a quarter of the largest eigenvalue of the covariance.
    direction = (row_weights[0] * (targets - 0.5)) @ centered + np.float32(1e-6)
    for _ in range(5):
        direction = (
            row_weights[0] * (centered @ (direction / np.linalg.norm(direction)))
        ) @ centered
    step_size = 1 / (np.linalg.norm(direction) / 4 + penalty)
    intercept_step_size = 3

    coefficients = np.zeros((len(row_weights), inputs.shape[1] + 1), np.float32)
    extrapolated = coefficients
    for step in range(step_count):
        logits = extrapolated[:, :-1] @ centered.T + extrapolated[:, -1:]
        residuals = row_weights * (sigmoid(logits) - targets)
        updated = extrapolated.copy()
        updated[:, :-1] -= step_size * (residuals @ centered + penalty * extrapolated[:, :-1])
        updated[:, -1] -= intercept_step_size * residuals.sum(axis=1)
        extrapolated = updated + step / (step + 3) * (updated - coefficients)
        coefficients = updated
    return coefficients[:, :-1], coefficients[:, -1] - coefficients[:, :-1] @ mean
