"""Regions that run in full precision during mixed-precision training."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch


def disable_autocast(device: torch.device) -> AbstractContextManager[Any]:
    """Return a context without autocast, also for a device that has none, such as `meta`."""
    if torch.amp.is_autocast_available(device.type):
        return torch.autocast(device.type, enabled=False)
    return nullcontext()
