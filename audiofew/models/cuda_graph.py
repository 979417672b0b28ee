"""Replays a training step's forward and backward passes as CUDA graphs.

The loss is an ordinary differentiable tensor, so the optimizer, the scheduler, gradient clipping,
accumulation and loss scaling all stay in Lightning's hands.
"""

import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning import callbacks as lightning_callbacks
from torch import Tensor, nn

from audiofew.component import is_built_in
from audiofew.datamodules.batches import Batch
from audiofew.models.seeding import seed_device

MAX_RELATIVE_ERROR = 0.01  # between replay and eager execution, whose atomic sums vary
READ_ONLY_CALLBACKS = (
    lightning_callbacks.DeviceStatsMonitor,
    lightning_callbacks.EarlyStopping,
    lightning_callbacks.LearningRateMonitor,
    lightning_callbacks.ModelCheckpoint,
    lightning_callbacks.ModelSummary,
    lightning_callbacks.RichModelSummary,
    lightning_callbacks.RichProgressBar,
    lightning_callbacks.Timer,
    lightning_callbacks.TQDMProgressBar,
)

logger = logging.getLogger(__name__)


def has_foreign_code(model: nn.Module) -> bool:
    """Return whether `model` runs code other than audiofew's and torch's."""
    for module in model.modules():
        is_known = is_built_in(type(module)) or type(module).__module__.startswith("torch.nn.")
        has_hooks = module._forward_hooks or module._forward_pre_hooks or module._backward_hooks
        has_patched_method = any(
            callable(getattr(type(module), name, None)) for name in vars(module)
        )
        if not is_known or has_hooks or has_patched_method:
            return True
    return False


def can_capture(trainer: Trainer, model: nn.Module) -> bool:
    """Return whether replaying is safe. A graph does not see changes of Python state."""
    callbacks: Sequence[Callback] = trainer.callbacks  # type: ignore[attr-defined]
    callback_types = {type(callback) for callback in callbacks} - set(READ_ONLY_CALLBACKS)
    return (
        trainer.world_size == 1
        and all(map(is_built_in, callback_types))
        and not has_foreign_code(model)
    )


class CudaGraphCapture(Callback):
    """Makes a model replay its training step, if it is on a CUDA device and that is safe."""

    def on_train_start(self, trainer: Trainer, model: Any) -> None:
        if model.device.type != "cuda":
            return
        if model.is_capturable and can_capture(trainer, model):
            model.graphed_loss = GraphedLoss(model, model.loss)
        else:
            logger.info(
                "The training step runs without a CUDA graph: it may depend on Python state"
            )


class GraphedLoss:
    """Computes `compute_loss(batch)` by replay if `batch` has the shapes of the first one.

    The first call captures the graphs and compares them with eager execution. If the step
    synchronises, cannot be captured or gives another result, every call is eager.
    """

    def __init__(self, model: nn.Module, compute_loss: Callable[[Batch], Tensor]) -> None:
        self.model = model
        self.compute_loss = compute_loss
        self.replay_count = 0
        self._graphs: _StepGraphs | None = None
        self._is_first_call = True

    def __call__(self, batch: Batch) -> Tensor:
        if self._is_first_call and batch.seed is not None:
            self._is_first_call = False
            self._graphs = self._capture_graphs(batch, batch.seed)
            seed_device(batch.seed, batch.power.device)
        if self._graphs is None or _get_shapes(batch) != self._graphs.shapes:
            return self.compute_loss(batch)
        self.replay_count += 1
        self._graphs.load_batch(batch)
        return _Replay.apply(self._graphs, *self._graphs.parameters)

    def __reduce__(self) -> tuple[Any, ...]:
        """Graphs cannot be copied or pickled, so a copy of the model has None in their place."""
        return type(None), ()

    def _capture_graphs(self, batch: Batch, seed: int) -> "_StepGraphs | None":
        device = batch.power.device
        saved_buffers = [(buffer, buffer.clone()) for buffer in self.model.buffers()]
        stream = torch.cuda.Stream(device)
        stream.wait_stream(torch.cuda.current_stream(device))
        try:
            with torch.cuda.stream(stream):
                parameters = self._find_used_parameters(batch)  # also initialises the libraries
                seed_device(seed, device)
                with forbid_synchronization():
                    expected = _run_eagerly(self.compute_loss, batch, parameters)
                graphs = _StepGraphs(self.compute_loss, batch, parameters, stream)
                seed_device(seed, device)
                graphs.forward_graph.replay()
                graphs.backward_graph.replay()
                if not all(map(_is_close, (graphs.loss, graphs.gradients), expected)):
                    raise RuntimeError("its replay differs from eager execution")
        except RuntimeError as error:
            # An aborted capture leaves the generator's state in capture mode.
            generator = torch.cuda.default_generators[device.index]
            generator.graphsafe_set_state(generator.clone_state())
            reason = str(error).partition("\n")[0]
            logger.info(f"The training step runs without a CUDA graph: {reason}")
            return None
        finally:
            torch.cuda.current_stream(device).wait_stream(stream)
            for buffer, saved_value in saved_buffers:  # such as BatchNorm's running statistics
                buffer.copy_(saved_value)
        return graphs

    def _find_used_parameters(self, batch: Batch) -> list[Tensor]:
        trainable = [parameter for parameter in self.model.parameters() if parameter.requires_grad]
        loss = self.compute_loss(batch)
        with torch.autocast("cuda", enabled=False):
            gradients = torch.autograd.grad(loss, trainable, allow_unused=True)
        pairs = zip(trainable, gradients, strict=True)
        return [parameter for parameter, gradient in pairs if gradient is not None]


class _StepGraphs:
    """The two graphs, and the static tensors that they read and write."""

    def __init__(
        self,
        compute_loss: Callable[[Batch], Tensor],
        batch: Batch,
        parameters: Sequence[Tensor],
        stream: torch.cuda.Stream,
    ) -> None:
        self.parameters = parameters
        self.sizes = [parameter.numel() for parameter in parameters]
        self.shapes = _get_shapes(batch)
        self.batch = Batch._make(
            value.clone() if isinstance(value, Tensor) else value for value in batch
        )
        self.loss_gradient = torch.ones((), device=batch.power.device)
        self.forward_graph = torch.cuda.CUDAGraph()
        self.backward_graph = torch.cuda.CUDAGraph()
        # Other threads, such as a logger's, may use CUDA during the capture.
        options: dict[str, Any] = {"stream": stream, "capture_error_mode": "thread_local"}
        with torch.cuda.graph(self.forward_graph, **options):
            loss = compute_loss(self.batch)
        with torch.cuda.graph(self.backward_graph, self.forward_graph.pool(), **options):
            self.gradients = _compute_flat_gradients(loss, parameters, self.loss_gradient)
        self.loss = loss.detach()

    def load_batch(self, batch: Batch) -> None:
        for static_value, value in zip(self.batch, batch, strict=True):
            if isinstance(static_value, Tensor):
                static_value.copy_(value)  # type: ignore[arg-type]


class _Replay(torch.autograd.Function):
    """Returns copies of the static tensors, which the next replay overwrites."""

    @staticmethod
    def forward(ctx: Any, graphs: _StepGraphs, *parameters: Tensor) -> Tensor:
        ctx.graphs = graphs
        graphs.forward_graph.replay()
        return graphs.loss.clone()

    @staticmethod
    def backward(ctx: Any, loss_gradient: Tensor) -> tuple[Tensor | None, ...]:
        graphs = ctx.graphs
        graphs.loss_gradient.copy_(loss_gradient)
        graphs.backward_graph.replay()
        gradients = graphs.gradients.clone().split(graphs.sizes)
        return None, *map(Tensor.view_as, gradients, graphs.parameters)


def _run_eagerly(
    compute_loss: Callable[[Batch], Tensor], batch: Batch, parameters: Sequence[Tensor]
) -> tuple[Tensor, Tensor]:
    loss = compute_loss(batch)
    return loss.detach(), _compute_flat_gradients(loss, parameters, torch.ones_like(loss))


def _compute_flat_gradients(
    loss: Tensor, parameters: Sequence[Tensor], loss_gradient: Tensor
) -> Tensor:
    with torch.autocast("cuda", enabled=False):
        gradients = torch.autograd.grad(loss, parameters, loss_gradient)
        return torch.cat([gradient.flatten() for gradient in gradients])


def _get_shapes(batch: Batch) -> list[torch.Size | None]:
    return [value.shape if isinstance(value, Tensor) else None for value in batch]


def _is_close(actual: Tensor, expected: Tensor) -> bool:
    return bool((actual - expected).norm() <= MAX_RELATIVE_ERROR * expected.norm())


@contextmanager
def forbid_synchronization() -> Iterator[None]:
    """Raise a `RuntimeError` on a host synchronisation, which would abort a capture."""
    previous_mode = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Synchronization debug mode is a prototype")
        torch.cuda.set_sync_debug_mode("error")
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode(previous_mode)
