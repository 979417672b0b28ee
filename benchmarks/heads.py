"""The heads that iterate per episode, against easyfsl's with the same iteration counts.

Pass a number to time that many episodes, instead of 50.
"""

import sys
from unittest import mock

import torch
import torch.nn.functional as F

from audiofew.nn import heads
from benchmarks.timing import measure_seconds, print_comparison

# easyfsl imports torchvision for its image backbones, none of which is used here.
for suffix in ("", ".models", ".models.resnet", ".datasets", ".transforms"):
    sys.modules[f"torchvision{suffix}"] = mock.MagicMock(ImageFolder=type("ImageFolder", (), {}))

from easyfsl import methods  # noqa: E402

CLASS_COUNT, CLIPS_PER_CLASS, CHANNELS = 10, 40, 384
WAY_COUNT, SHOT_COUNT, QUERY_COUNT = 5, 5, 15


def sample_episodes(episode_count: int) -> torch.Tensor:
    """Return (episode, way, shot + query) clip indices."""
    classes = torch.rand(episode_count, CLASS_COUNT).argsort()[:, :WAY_COUNT]
    clips = torch.rand(episode_count, WAY_COUNT, CLIPS_PER_CLASS).argsort()
    return classes[..., None] * CLIPS_PER_CLASS + clips[..., : SHOT_COUNT + QUERY_COUNT]


def compare_heads(
    head: heads.Head,
    reference: methods.FewShotClassifier,
    embeddings: torch.Tensor,
    episodes: torch.Tensor,
) -> None:
    support, query = episodes[..., :SHOT_COUNT], episodes[..., SHOT_COUNT:].flatten(1)
    masks = [torch.ones_like(query, dtype=torch.bool)] if head.is_transductive else []
    support_labels = torch.arange(WAY_COUNT).repeat_interleave(SHOT_COUNT)
    query_labels = torch.arange(WAY_COUNT).repeat_interleave(QUERY_COUNT)
    logits = {}

    @torch.inference_mode()
    def run_audiofew() -> None:
        logits["audiofew"] = head.eval().create_scorer(embeddings)(support, query, *masks)

    @torch.no_grad()
    def run_easyfsl() -> None:
        episode_logits = []
        for support_indices, query_indices in zip(support.flatten(1), query, strict=True):
            reference.process_support_set(embeddings[support_indices], support_labels)
            episode_logits.append(reference(embeddings[query_indices]))
        logits["easyfsl"] = torch.stack(episode_logits)

    title = f"{type(head).__name__} on {len(episodes):,} episodes (5-way, 5-shot, 15 queries)"
    print_comparison(
        title, measure_seconds(run_audiofew, 3), {"easyfsl": measure_seconds(run_easyfsl, 1, 0)}
    )
    for name, values in logits.items():
        print(f"  accuracy of {name}: {(values.argmax(dim=2) == query_labels).float().mean():.3f}")


def main(episode_count: int) -> None:
    torch.manual_seed(0)
    class_means = torch.randn(CLASS_COUNT, CHANNELS).repeat_interleave(CLIPS_PER_CLASS, dim=0)
    embeddings = F.normalize((0.3 * class_means + torch.randn_like(class_means)).relu())
    episodes = sample_episodes(episode_count)
    for head, reference in [
        (heads.TIM(CHANNELS), methods.TIM(fine_tuning_steps=150)),  # easyfsl's solver is Adam
        (heads.BDCSPN(CHANNELS), methods.BDCSPN()),
        (heads.LaplacianShot(CHANNELS), methods.LaplacianShot()),
        (heads.PTMAP(CHANNELS), methods.PTMAP(fine_tuning_steps=20)),
        (heads.BaselinePlusPlus(CHANNELS), methods.Finetune(fine_tuning_steps=100)),
    ]:
        compare_heads(head, reference, embeddings, episodes)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 50)
