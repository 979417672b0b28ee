"""One training step of a model, against the same network in plain PyTorch layers."""

import copy
from collections.abc import Callable

import torch
import torch.nn.functional as F
from pytorch_lightning.utilities import move_data_to_device
from torch import nn

from audiofew.datamodules.batches import Batch
from audiofew.models import BaseTask
from audiofew.nn.block import ConvBlock
from audiofew.training.precision import select_precision
from audiofew.utils.process import retain_freed_memory
from benchmarks.timing import measure_seconds, print_comparison

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def convert_to_plain_layers(model: BaseTask) -> BaseTask:
    """Return a copy with each block as convolution, BatchNorm, activation and pool."""
    model = copy.deepcopy(model)
    for parent in list(model.modules()):
        for name, block in parent.named_children():
            if isinstance(block, ConvBlock):
                activation = nn.ReLU() if block.activation is F.relu_ else nn.ELU()
                pool = nn.Identity() if block.pool == (1, 1) else nn.MaxPool2d(block.pool)
                setattr(parent, name, nn.Sequential(block.conv, block.norm, activation, pool))
    return model


def create_step(model: BaseTask, batch: Batch, uses_bf16: bool) -> Callable[[], None]:
    optimizer = model.to(DEVICE).create_optimizer()
    batch = move_data_to_device(batch, DEVICE)

    def run_step() -> None:
        with torch.autocast(DEVICE, torch.bfloat16, enabled=uses_bf16):
            loss = model.loss(batch)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()  # waits for a GPU

    return run_step


def compare_steps(title: str, model: BaseTask, batch: Batch, repeat_count: int) -> None:
    """Time the step on the GPU if there is one, and otherwise on the CPU."""
    uses_bf16 = select_precision() == "bf16-mixed"
    repeat_count, warmup_count = (20, 5) if DEVICE == "cuda" else (repeat_count, 1)

    def time_step(variant: BaseTask, uses_bf16: bool, factor: int = 1) -> float:
        step = create_step(variant, batch, uses_bf16)
        return measure_seconds(step, factor * repeat_count, factor * warmup_count)

    baselines = {"plain fp32": time_step(convert_to_plain_layers(model), uses_bf16=False)}
    retain_freed_memory()
    name = "plain, with our precision and allocator"
    baselines[name] = time_step(convert_to_plain_layers(model), uses_bf16)
    channels_last = convert_to_plain_layers(model).to(memory_format=torch.channels_last)
    baselines[f"{name}, channels-last"] = time_step(channels_last, uses_bf16)
    machine = (
        torch.cuda.get_device_name() if DEVICE == "cuda" else f"{torch.get_num_threads()} threads"
    )
    title = f"{title} ({'bf16' if uses_bf16 else 'fp32'}, {machine})"
    print_comparison(title, time_step(model, uses_bf16, factor=2), baselines)
