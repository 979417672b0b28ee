"""The base class of encoders."""

from abc import abstractmethod
from collections.abc import Sequence

from torch import Tensor

from audiofew.component import Component
from audiofew.errors import InputError


class Encoder(Component):
    """Maps features to a feature map. A constructor's first argument is the input plane count."""

    channels: int
    min_bands: int = 1
    min_frames: int = 1
    """Shorter clips are padded with silence."""
    taps: Sequence[int] = ()
    """The channel counts of the earlier layers' outputs that are appended in evaluation mode."""
    waveform_rate: int | None = None
    """The sample rate that the encoder requires, if its input is `Waveform` features."""
    licence: str | None = None
    """The licence of its pretrained weights, if it has any."""

    def check_band_count(self, band_count: int) -> None:
        """Raise an `InputError` if the encoder cannot process features with `band_count` bands."""
        if band_count < self.min_bands:
            raise InputError(
                f"bands={band_count} is invalid: the encoder pools {self.min_bands} bands into one. "
                "Increase it, or reduce the encoder's `pools`.",
                parameter=["model.features.bands", "model.encoder.pools"],
            )

    @abstractmethod
    def forward(self, inputs: Tensor) -> Tensor:
        """Map (batch, planes, bands, frames) to (batch, channels, pooled bands, pooled frames)."""
        raise NotImplementedError
