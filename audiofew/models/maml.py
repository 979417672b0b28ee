"""First-order model-agnostic meta-learning."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.func import functional_call

from audiofew.component import require_positive
from audiofew.errors import InputError
from audiofew.models.few_shot import FewShot
from audiofew.nn.autocast import disable_autocast
from audiofew.nn.chain import Chain
from audiofew.nn.heads import Prototypes


class MAML(FewShot):
    """Learns weights from which a few gradient steps on the support fit an episode.

    From Finn et al. 2017, "Model-Agnostic Meta-Learning for Fast Adaptation of Deep Networks", in
    its first-order form. Each episode's linear classifier starts at zero (Kao et al. 2022), so one
    model fits any number of ways. In evaluation BatchNorm uses the support's statistics, so that no
    query affects another.

    Args:
        inner_steps: Gradient steps per episode. The first one changes only the classifier.
        inner_lr: Their learning rate.
    """

    adapts_encoder = True

    def __init__(self, inner_steps: int = 5, inner_lr: float = 0.05, **options: Any) -> None:
        super().__init__(**options)
        require_positive(None, inner_steps=inner_steps, inner_lr=inner_lr)
        if type(self.chain.head) is not Prototypes:
            message = f"{type(self).__name__} fits a linear classifier, and takes no `head`."
            raise InputError(message, "model.head")
        self.inner_steps = inner_steps
        self.inner_lr = inner_lr

    def precondition_gradients(self, gradients: list[Tensor]) -> list[Tensor]:
        """Transform the gradients of the classifier's weight and bias, and then of the chain's."""
        return gradients

    def classify_episode(self, support: Tensor, query: Tensor) -> Tensor:
        way_count, shot_count = support.shape[:2]
        support = support.flatten(0, 1)
        targets = torch.arange(len(support), device=support.device) // shot_count
        learner = _Learner(self.chain)
        names = [name for name, weight in learner.named_parameters() if weight.requires_grad]

        def compute_logits(weights: list[Tensor], inputs: Tensor) -> Tensor:
            chain_weights = dict(zip(names, weights[2:], strict=True))
            embeddings = functional_call(learner, chain_weights, inputs)
            with disable_autocast(inputs.device):
                return F.linear(embeddings, *weights[:2])

        classifier_shapes = (way_count, self.chain.pooling.channels), (way_count,)
        weights = [support.new_zeros(shape, requires_grad=True) for shape in classifier_shapes]
        weights += map(learner.get_parameter, names)
        with _use_batch_statistics(learner):
            for _ in range(self.inner_steps):
                loss = F.cross_entropy(compute_logits(weights, support), targets)
                gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
                steps = zip(weights, self.precondition_gradients(list(gradients)), strict=True)
                weights = [weight.sub(step, alpha=self.inner_lr) for weight, step in steps]
            if not self.training:
                with torch.no_grad():
                    compute_logits(weights, support)  # sets the statistics for the queries
        with torch.set_grad_enabled(self.training):
            return compute_logits(weights, query)


class _Learner(nn.Module):
    """Exposes `Chain.embed` as `forward`, which `functional_call` needs."""

    def __init__(self, chain: Chain) -> None:
        super().__init__()
        self.chain = chain

    def forward(self, inputs: Tensor) -> Tensor:
        return self.chain.embed(inputs)


@contextmanager
def _use_batch_statistics(model: nn.Module) -> Iterator[None]:
    """Make each BatchNorm in evaluation mode use, and keep, the statistics of its latest batch."""
    # cuDNN differentiates an RNN only in training mode.
    layer_types = nn.BatchNorm1d, nn.BatchNorm2d, nn.RNNBase
    layers = [m for m in model.modules() if isinstance(m, layer_types) and not m.training]
    momenta = {layer: layer.momentum for layer in layers if not isinstance(layer, nn.RNNBase)}
    for layer in layers:
        layer.train()
    for layer in momenta:
        layer.momentum = 1.0
    try:
        yield
    finally:
        for layer in layers:
            layer.eval()
        for layer, momentum in momenta.items():
            layer.momentum = momentum
