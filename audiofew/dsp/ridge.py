"""Ridge regression with closed-form leave-one-out predictions."""

import numpy as np


def solve_ridge(
    inputs: np.ndarray, targets: np.ndarray, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """Fit (rows, features) `inputs` to (rows, outputs) `targets`, without an intercept.

    Returns:
        The (features, outputs) weights, and each row's prediction by a fit to all other rows.
    """
    is_dual = len(inputs) < inputs.shape[1]
    gram = (inputs @ inputs.T if is_dual else inputs.T @ inputs).astype(np.float64)
    gram[np.diag_indices_from(gram)] += penalty
    inverse = np.linalg.inv(gram).astype(inputs.dtype)
    if is_dual:
        coefficients = inverse @ targets
        return inputs.T @ coefficients, targets - coefficients / inverse.diagonal()[:, None]
    projection = inputs @ inverse
    weights = projection.T @ targets
    leverages = np.vecdot(inputs, projection)[:, None]
    return weights, targets - (targets - inputs @ weights) / (1 - leverages)
