"""Seeds the random draws of one training step."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def seed_device(seed: int, device: torch.device) -> None:
    """Seed the generators of the CPU and of `device`, far faster than `torch.manual_seed`."""
    if device.type not in ("cpu", "cuda"):
        torch.manual_seed(seed)
        return
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index or 0].manual_seed(seed)


@contextmanager
def use_seed(seed: int | None, device: torch.device) -> Iterator[None]:
    """Seed the block unless `seed` is None, and restore the CPU's generator afterwards."""
    if seed is None:
        yield
        return
    state = torch.default_generator.get_state()
    seed_device(seed, device)
    try:
        yield
    finally:
        torch.default_generator.set_state(state)
