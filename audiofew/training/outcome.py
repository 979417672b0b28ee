"""Writes what a run has measured and trained to its directory."""

import platform
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch
from pytorch_lightning import Trainer
from torch import Tensor

from audiofew.component import find_user_sources, get_stable_name
from audiofew.datamodules.clips import StoredClips
from audiofew.datamodules.partition import Subset, anonymize_sources
from audiofew.datasets.manifest import normalize_class_name
from audiofew.experiment import published, results
from audiofew.models import BaseTask
from audiofew.models.callbacks import fit_to_clips
from audiofew.models.checkpoint import hide_absolute_paths
from audiofew.nn.chain import Chain
from audiofew.nn.pooling import Pooling
from audiofew.nn.tensor_file import write_tensor_file
from audiofew.training.request import RunRequest
from audiofew.training.stored_config import select_stored_options
from audiofew.training.trainer import to_list
from audiofew.utils.filesystem import write_atomically
from audiofew.utils.hashing import fingerprint_files
from audiofew.version import __version__

LIBRARIES = "torch", "pytorch-lightning", "numpy", "numba", "soundfile", "soxr"
MAX_PLOTTED_CLIPS = 6
MAX_PLOTTED_FRAMES = 1000
MAX_PLOTTED_CHANNELS = 32
MAX_REFERENCE_CLIPS_PER_CLASS = 30


def describe_run(request: RunRequest) -> results.Results:
    """Return the entries of the results that are known before the run starts."""
    model = request.model
    run = {
        "seed": request.config["seed_everything"],
        "data": request.data.describe(),
        "parts": model.chain.describe(),
        "evaluation": model.evaluation_kind,
        "config": hide_absolute_paths(select_stored_options(request.config)),
    }
    if source_files := find_user_code(request):
        run["own_code"] = fingerprint_files(source_files)
    if request.initial_model_path:
        run["initial_model"] = fingerprint_files([request.initial_model_path])
    name = request.config["name"] or published.identify_method(run) or get_stable_name(type(model))
    return {"name": name, **run}


def find_user_code(request: RunRequest) -> list[Path]:
    """Return the user's own source files that define the run's classes."""
    callbacks = to_list(request.trainer_options.get("callbacks"))
    data = request.data
    return find_user_sources(*request.model.modules(), data, data.dataset, *callbacks)


def write_outcome(
    request: RunRequest, trainer: Trainer, run: results.Results, directory: Path
) -> results.Results:
    """Add the model's metrics to `run`, write the result to `directory`, and return it as stored."""
    model = request.model
    split = "test" if "test" in model.metrics else "validation"
    clips = request.data.create_clips(split)
    run = run | {
        "parts": model.chain.describe(),
        "parameters": sum(parameter.numel() for parameter in model.chain.parameters()),
        "trained_on": model.chain.trained_on.get("dataset"),
        "shared_with_training": find_training_overlap(model, clips.subset),
        "validation": model.metrics.get("validation", {}).get("scores", {}),
        "test": model.metrics.get("test", {}).get("scores", {}),
        "confusion": {split: metrics["confusion"] for split, metrics in model.metrics.items()},
        "machine": {
            "device": trainer.strategy.root_device.type,
            "devices": trainer.world_size,
            "threads": torch.get_num_threads(),
            "precision": trainer.precision,
        },
        "versions": {"audiofew": __version__, "python": platform.python_version()}
        | {library: version(library) for library in LIBRARIES},
    }
    _save_attention(model.chain, clips, directory / results.ATTENTION_FILE)
    results.write_results(directory, run)
    return results.read_results(directory / results.RESULTS_FILE)


def find_training_overlap(model: BaseTask, subset: Subset) -> dict[str, list[str]]:
    """Return the classes and the (anonymized) sources of `subset` that the model was trained on."""
    trained_on = model.chain.trained_on
    trained_classes = trained_on.get("classes", ()) if model.is_few_shot else ()
    trained_names = set(map(normalize_class_name, trained_classes))
    trained_sources = set(trained_on.get("sources", ()))
    return {
        "classes": [name for name in subset.classes if normalize_class_name(name) in trained_names],
        "sources": [name for name in anonymize_sources(subset.sources) if name in trained_sources],
    }


def save_model(model: BaseTask, clips: StoredClips, device: torch.device, path: Path) -> None:
    """Write the chain. A classifier also gets embeddings of some training `clips`.

    A recognizer calibrates its rejection of unknown sounds on those.
    """
    chain = model.chain
    header, tensors = chain.to_state()

    def add_references(embeddings: Tensor, labels: Tensor) -> None:
        whitened = chain.whitening(embeddings) if chain.whitening else embeddings
        tensors.update({"reference/embeddings": whitened, "reference/labels": labels})

    if not model.is_few_shot and not chain.head.reads_maps:
        subset = _sample_per_class(clips.subset, MAX_REFERENCE_CLIPS_PER_CLASS)
        fit_to_clips(chain, replace(clips, subset=subset), add_references, device)
    write_tensor_file(path, header, tensors)


def _sample_per_class(subset: Subset, max_count: int) -> Subset:
    order = np.random.default_rng(0).permutation(len(subset.rows))
    labels = subset.sampler.labels[order]
    class_indices = [order[labels == label][:max_count] for label in range(len(subset.classes))]
    indices = np.sort(np.concatenate(class_indices))
    sources = [subset.sources[index] for index in indices]
    return Subset(subset.rows[indices], [subset.labels[index] for index in indices], sources)


@torch.no_grad()
def _save_attention(chain: Chain, clips: StoredClips, path: Path) -> None:
    """Save a few clips' spectrograms and attention weights, for the report to plot."""
    chain, subset = chain.cpu().eval(), clips.subset
    has_attention = type(chain.pooling).weights is not Pooling.weights
    if not (has_attention and chain.features.spectral and subset.classes):
        return
    tensors: dict[str, Any] = {}
    class_stride = max(1, len(subset.classes) // MAX_PLOTTED_CLIPS)
    for label in subset.classes[::class_stride][:MAX_PLOTTED_CLIPS]:
        power = clips.store[subset.rows[subset.labels.index(label)]][:MAX_PLOTTED_FRAMES]
        inputs = chain.standardize_features(torch.tensor(power).T[None])
        (weights,) = chain.compute_time_attention(inputs)
        channel_weights = weights[:: max(1, len(weights) // MAX_PLOTTED_CHANNELS)]
        tensors[f"features/{label}"] = inputs[0, 0]
        tensors[f"weights/{label}"] = torch.cat(
            [weights.mean(dim=0, keepdim=True), channel_weights]
        )
    arrays = {key: np.ascontiguousarray(tensor, np.float16) for key, tensor in tensors.items()}
    metadata = {"seconds_per_frame": str(chain.features.hop / chain.features.sample_rate)}
    write_atomically(path, safetensors.numpy.save(arrays, metadata))
