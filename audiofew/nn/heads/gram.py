"""The base class of heads that depend only on the inner products of an episode's embeddings."""

from abc import abstractmethod
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from audiofew.nn.heads.base import MAX_TABLE_CLIPS, Head, Scorer, gather_pairs

CPU_VALUES_PER_CHUNK = 2**20  # iterations are fastest while the Gram matrices fit in the cache
ACCELERATOR_VALUES_PER_CHUNK = 2**26
MIN_DIVISOR = 1e-12


@dataclass(frozen=True)
class EpisodeLayout:
    """The order of a batch of episodes' clips: the support by class, and then the queries."""

    way_count: int
    shot_count: int
    query_weights: Tensor
    """(episode, 1, query): 1 for a query, and 0 for padding."""

    @property
    def support_count(self) -> int:
        return self.way_count * self.shot_count

    @property
    def query_count(self) -> Tensor:
        """(episode, 1, 1): the number of queries without padding, and at least 1."""
        return self.query_weights.sum(dim=2, keepdim=True).clamp_min(1)

    def create_support_targets(self) -> Tensor:
        """Return the support's one-hot labels as (episode, way, support clip)."""
        weights = self.query_weights
        identity = torch.eye(self.way_count, dtype=weights.dtype, device=weights.device)
        targets = identity[:, :, None].expand(-1, -1, self.shot_count).flatten(1)
        return targets.expand(len(weights), -1, -1)

    def create_prototypes(self) -> Tensor:
        """Return the (episode, way, clip) coefficients of each class's mean support clip."""
        padding = 0, self.query_weights.shape[2]
        return F.pad(self.create_support_targets() / self.shot_count, padding)

    def create_mean_coefficients(self) -> tuple[Tensor, Tensor]:
        """Return the (episode, 1, clip) coefficients of the support's mean and the queries' mean."""
        support_mean = self.create_prototypes().mean(dim=1, keepdim=True)
        padding = self.support_count, 0
        return support_mean, F.pad(self.query_weights / self.query_count, padding)


class GramHead(Head):
    """A subclass implements `transform_embeddings` and `compute_logits`.

    Every vector that such a head fits is a linear combination of the episode's embeddings, and is
    represented by its coefficients. An iteration's cost is then independent of the embedding size,
    and evaluation reads the inner products from a table of all pairs.
    """

    def transform_embeddings(self, embeddings: Tensor) -> Tensor:
        """Transform each of (..., channels) independently; by default to unit length."""
        return F.normalize(embeddings, dim=-1)

    @abstractmethod
    def compute_logits(self, gram: Tensor, layout: EpisodeLayout) -> Tensor:
        """Map (episode, clip, clip) inner products to (episode, way, query) logits."""
        raise NotImplementedError

    def forward(self, support: Tensor, query: Tensor, query_mask: Tensor | None = None) -> Tensor:
        if query_mask is not None:
            query = query.masked_fill(~query_mask[..., None], 0)
        clips = self.transform_embeddings(torch.cat([support.flatten(1, 2), query], dim=1))
        return self._score_gram(clips @ clips.mT, support.shape[1], support.shape[2], query_mask)

    def create_scorer(self, embeddings: Tensor) -> Scorer:
        if len(embeddings) > MAX_TABLE_CLIPS or type(self).forward is not GramHead.forward:
            return super().create_scorer(embeddings)
        transformed = self.transform_embeddings(embeddings)
        table = transformed @ transformed.T
        is_cpu = table.device.type == "cpu"
        values_per_chunk = CPU_VALUES_PER_CHUNK if is_cpu else ACCELERATOR_VALUES_PER_CHUNK

        def score_episodes(
            support: Tensor, query: Tensor, query_mask: Tensor | None = None
        ) -> Tensor:
            _, way_count, shot_count = support.shape
            indices = torch.cat([support.flatten(1), query], dim=1)
            chunk_size = max(1, values_per_chunk // indices.shape[1] ** 2)
            logits = []
            for start in range(0, len(indices), chunk_size):
                chunk = slice(start, start + chunk_size)
                gram = gather_pairs(table, indices[chunk, None], indices[chunk])[:, 0]
                mask = None if query_mask is None else query_mask[chunk]
                logits.append(self._score_gram(gram, way_count, shot_count, mask))
            return torch.cat(logits)

        return score_episodes

    def _score_gram(
        self, gram: Tensor, way_count: int, shot_count: int, query_mask: Tensor | None
    ) -> Tensor:
        if query_mask is None:
            query_weights = torch.ones_like(gram[:, :1, way_count * shot_count :])
        else:
            query_weights = query_mask[:, None].to(gram)
        return self.compute_logits(gram, EpisodeLayout(way_count, shot_count, query_weights)).mT


def translate_clips(gram: Tensor, clips: slice, translation: Tensor) -> Tensor:
    """Return `gram` after adding the vector with (episode, 1, clip) coefficients to `clips`."""
    is_translated = torch.zeros_like(translation)
    is_translated[..., clips].fill_(1)
    products = translation @ gram
    squared_norm = (products * translation).sum(dim=2, keepdim=True)
    update = products + squared_norm / 2 * is_translated
    left = torch.cat([is_translated, update], dim=1)
    return torch.baddbmm(gram, left.mT, left.flip(1))


def align_query_mean(gram: Tensor, layout: EpisodeLayout) -> Tensor:
    """Return `gram` after translating the queries so that their mean equals the support's."""
    support_mean, query_mean = layout.create_mean_coefficients()
    return translate_clips(gram, slice(layout.support_count, None), support_mean - query_mean)


def get_squared_norms(gram: Tensor) -> Tensor:
    """Return the clips' squared norms as (episode, 1, clip)."""
    return gram.diagonal(dim1=1, dim2=2)[:, None]


def compute_products(gram: Tensor, coefficients: Tensor) -> tuple[Tensor, Tensor]:
    """Return the inner products with the clips, and the squared norms, of (episode, way) vectors."""
    products = coefficients @ gram
    return products, (products * coefficients).sum(dim=2, keepdim=True)


def compute_cosines(gram: Tensor, coefficients: Tensor) -> Tensor:
    """Return the (episode, way, clip) cosines between the vectors and the clips."""
    products, squared_norms = compute_products(gram, coefficients)
    return products * (squared_norms * get_squared_norms(gram)).clamp_min(MIN_DIVISOR).rsqrt()


def compute_squared_distances(gram: Tensor, coefficients: Tensor) -> Tensor:
    """Return the (episode, way, clip) squared distances between the vectors and the clips."""
    products, squared_norms = compute_products(gram, coefficients)
    return squared_norms + get_squared_norms(gram) - 2 * products


def assign_pseudo_labels(cosines: Tensor, layout: EpisodeLayout) -> Tensor:
    """Return one-hot (episode, way, clip) labels: the support's own, and each query's nearest."""
    query_cosines = cosines[..., layout.support_count :]
    nearest_classes = query_cosines.max(dim=1, keepdim=True).indices
    pseudo_labels = torch.zeros_like(query_cosines).scatter(
        1, nearest_classes, layout.query_weights
    )
    return torch.cat([layout.create_support_targets(), pseudo_labels], dim=2)
