"""The main job's training on a GPU, against the same recipe in plain PyTorch with a DataLoader.

The sounds are generated, at ESC-50's sizes: 35, 5 and 10 classes of 40 clips of 5 s.

    python -m benchmarks.gpu [--epochs N] [--device cpu] [--seconds S]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

import torch
from pytorch_lightning.utilities import move_data_to_device
from torch.utils.data import DataLoader

from audiofew.cli.training_parser import configure_process, parse_request
from audiofew.models.schedules import compute_one_cycle_factor
from audiofew.training.trainer import create_trainer
from benchmarks.steps import convert_to_plain_layers

WORKER_COUNT = 4
REPEAT_COUNT = 3
CAPTURE_OPTION = "--trainer.callbacks=CudaGraphCapture"


def list_arguments(options: argparse.Namespace) -> list[str]:
    classes = [f"sound_{index:02}" for index in range(50)]
    return [
        *(
            "--config=proto_ha",
            "--data=SyntheticDataModule",
            "--data.classes=50",
            "--data.clips=40",
        ),
        f"--data.seconds={options.seconds}",
        f"--data.val_classes={json.dumps(classes[35:40])}",
        f"--data.test_classes={json.dumps(classes[40:])}",
        f"--data.episodes_per_epoch={options.episodes}",
        f"--trainer.max_epochs={options.epochs}",
        f"--trainer.accelerator={options.device}",
    ]


def measure_seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def time_audiofew(arguments: list[str]) -> tuple[float, float]:
    """Return the seconds of `Trainer.fit` without validation, and the last epoch's loss."""
    request = parse_request("fit", [*arguments, "--trainer.limit_val_batches=0"])
    request.data.prepare_splits(request.model.get_data_requirements())
    trainer = create_trainer(request.trainer_options)
    seconds = measure_seconds(partial(trainer.fit, request.model, datamodule=request.data))
    return seconds, request.model.history.epochs[-1]["loss"]


def time_plain_loop(arguments: list[str], is_optimized: bool) -> tuple[float, float]:
    """Likewise for a hand-written loop, whose workers crop the stored features on the host.

    With `is_optimized` it has bf16, channels-last layers and a fused optimizer.
    """
    request = parse_request("fit", arguments)
    options, data = request.trainer_options, request.data
    data.prepare_splits(request.model.get_data_requirements())
    request.model.adapt_to_training_clips(data.create_clips("train"))
    model, device = convert_to_plain_layers(request.model), torch.device(options["accelerator"])
    episodes = data.create_training_batches()
    episodes[0, 0]  # builds the frame selector once, before the workers are forked
    keys = [
        (epoch, index) for epoch in range(options["max_epochs"]) for index in range(len(episodes))
    ]
    losses = []

    def train() -> None:
        model.to(
            device, memory_format=torch.channels_last if is_optimized else torch.preserve_format
        )
        optimizer = torch.optim.AdamW(
            model.parameters(),
            model.lr,
            weight_decay=model.weight_decay,
            fused=is_optimized or None,
        )
        get_factor = partial(compute_one_cycle_factor, total_steps=len(keys))
        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, get_factor)
        loader = DataLoader(
            episodes,
            batch_size=None,
            sampler=keys,
            num_workers=WORKER_COUNT,
            pin_memory=device.type == "cuda",
            multiprocessing_context="fork",
        )
        for batch in loader:
            with torch.autocast(device.type, torch.bfloat16, enabled=is_optimized):
                loss = model.loss(move_data_to_device(batch, device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            scheduler.step()
            losses.append(loss.detach())

    return measure_seconds(train), float(torch.stack(losses[-len(episodes) :]).mean())


def time_command(arguments: list[str], directory: str) -> None:
    command = [sys.executable, "-m", "audiofew", "fit", *arguments, f"--output={directory}"]
    seconds = measure_seconds(partial(subprocess.run, command, check=True, capture_output=True))
    with open(f"{directory}/results.json") as file:
        results = json.load(file)
    print(
        f"audiofew fit in a new process, features cached: {seconds:.1f} s, of which training with "
        f"validation and checkpoints {results['fit_seconds']:.1f} s ({results['machine']['precision']})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    arguments = list_arguments(options)
    variants = {
        "audiofew, CUDA graph": lambda base: time_audiofew([*base, CAPTURE_OPTION]),
        "audiofew, eager": time_audiofew,
        "plain PyTorch, fp32": partial(time_plain_loop, is_optimized=False),
        "plain PyTorch, bf16, channels-last, fused": partial(time_plain_loop, is_optimized=True),
    }
    device_name = torch.cuda.get_device_name() if options.device == "cuda" else options.device
    step_count = options.epochs * options.episodes
    print(
        f"Proto-HA, {step_count:,} steps on generated sounds ({device_name}, torch {torch.__version__})"
    )
    with tempfile.TemporaryDirectory() as directory, configure_process():
        os.environ.setdefault("AUDIOFEW_CACHE", f"{directory}/cache")
        reference_seconds = None
        for name, time_variant in variants.items():
            time_variant([*arguments, "--trainer.max_epochs=1"])  # loads the libraries' kernels
            times, losses = zip(
                *(time_variant(arguments) for _ in range(REPEAT_COUNT)), strict=True
            )
            seconds = statistics.median(times)
            reference_seconds = reference_seconds or seconds
            print(
                f"  {name:44}{seconds:6.2f} s ({min(times):.2f} to {max(times):.2f}), "
                f"{seconds / reference_seconds:.2f}x as long, final loss {losses[-1]:.2f}",
                flush=True,
            )
        time_command([*arguments, CAPTURE_OPTION], f"{directory}/run")


if __name__ == "__main__":
    main()
