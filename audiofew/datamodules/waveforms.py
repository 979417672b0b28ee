"""Adapts any DataLoader that yields (waveforms, labels) to the models' batch types."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor

from audiofew.datamodules.batches import Batch, create_turn_indices
from audiofew.datamodules.clips import Clips, ClipSource
from audiofew.episodes.sampler import EpisodeConfig
from audiofew.errors import InputError
from audiofew.nn.autocast import disable_autocast
from audiofew.nn.chain import Chain


class WaveformClips(ClipSource):
    """The clips of a DataLoader. Its classes are named after their integer labels."""

    dataset_name = "a DataLoader"
    sources = ()

    def __init__(self, loader: Iterable[Any], chain: Chain) -> None:
        self.loader = loader
        self.chain = chain
        max_label = max(int(unpack_waveforms(batch)[1].max()) for batch in loader)
        self.classes = [str(label) for label in range(max_label + 1)]

    def __iter__(self) -> Iterator[Clips]:
        return (convert_to_clips(batch, self.chain) for batch in self.loader)

    def sample_clips(self, max_count: int) -> Iterator[Clips]:
        for clips in self:
            yield clips
            max_count -= len(clips.labels)
            if max_count <= 0:
                return


def unpack_waveforms(batch: Any) -> tuple[Tensor, Tensor]:
    """Return the (clip, samples) waveforms of `batch`, and their (clip,) class indices."""
    match batch:
        case [Tensor(ndim=2) as waveforms, Tensor(ndim=1) as labels]:
            return waveforms.float(), labels.long()
    raise InputError(
        "A DataLoader must come from an AudioDataModule, or yield (waveforms, labels): "
        "a (clip, samples) tensor at the features' sample rate, and a (clip,) tensor of class indices."
    )


@torch.no_grad()
def convert_to_clips(batch: Any, chain: Chain, with_texture: bool = True) -> Clips:
    """Compute the features of a (waveforms, labels) batch, on the device of `chain`."""
    waveforms, labels = unpack_waveforms(batch)
    waveforms = waveforms.to(chain.mean.device)
    with disable_autocast(waveforms.device):
        texture = chain.texture(waveforms) if chain.texture and with_texture else None
        return Clips(chain.features(waveforms), texture, labels)


def convert_to_batch(batch: Any, chain: Chain, is_episodic: bool) -> Batch:
    """Compute a training batch of whole clips from (waveforms, labels).

    An episode has the classes with two or more clips, and equally many clips of each.
    """
    clips = convert_to_clips(batch, chain, with_texture=False)
    if not is_episodic:
        return Batch(clips.power, clips.labels)
    class_members = [(clips.labels == label).nonzero()[:, 0] for label in clips.labels.unique()]
    class_members = [members for members in class_members if len(members) > 1]
    if len(class_members) < 2:
        raise InputError(
            "An episode needs two classes with two clips each, but a batch has the labels "
            f"{clips.labels.tolist()}. Use larger batches and drop_last=True, or a batch sampler."
        )
    class_size = min(map(len, class_members))
    indices = torch.cat([members[:class_size] for members in class_members])
    config = EpisodeConfig(n_way=len(class_members), n_shot=class_size - 1, n_query=1)
    support, query = create_turn_indices(config, turns=True, device=clips.power.device)
    return Batch(clips.power[indices], clips.labels[indices], support=support, query=query)
