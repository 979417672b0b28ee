"""Writes torch tensors to the container of `audiofew.utils.tensor_file`."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from audiofew.utils import tensor_file


def write_tensor_file(
    path: Path, header: tensor_file.Header, tensors: Mapping[str, Tensor]
) -> None:
    """Write `header` and `tensors`, which may be on any device, atomically."""
    arrays = {name: _convert_to_array(tensor) for name, tensor in tensors.items()}
    tensor_file.write_tensor_file(path, header, arrays)


def _convert_to_array(tensor: Tensor) -> np.ndarray:
    is_bfloat16 = tensor.dtype == torch.bfloat16  # NumPy has no such type
    return (tensor.float() if is_bfloat16 else tensor).numpy(force=True)
