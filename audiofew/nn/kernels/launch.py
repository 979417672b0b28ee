"""Compiles numba loops so that they can be called on tensors."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numba
import torch

# Reassociation lets LLVM vectorize. The flags that assume finite values are off, so NaN propagates.
FAST_MATH = {"contract", "reassoc", "nsz"}


def compile_kernel(loop: Callable[..., None]) -> Callable[..., None]:
    """Compile `loop` on first use. It receives tensors as arrays and uses torch's thread count."""
    prange_only_options: Any = dict.fromkeys(
        ("comprehension", "setitem", "numpy", "reduction", "fusion"), False
    )
    compiled = numba.njit(parallel=prange_only_options, fastmath=FAST_MATH, cache=True)(loop)

    @wraps(loop)
    def launch_kernel(*args: Any) -> None:
        thread_count = torch.get_num_threads()
        numba.set_num_threads(min(thread_count, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
        compiled(*(arg.detach().numpy() if torch.is_tensor(arg) else arg for arg in args))
        torch.set_num_threads(thread_count)  # numba may share OpenMP's setting, and resets it

    return launch_kernel
