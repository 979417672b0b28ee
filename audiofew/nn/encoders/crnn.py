"""MetaAudio's convolutional recurrent network."""

from torch import Tensor, nn

from audiofew.component import require_positive
from audiofew.errors import InputError
from audiofew.nn.block import ConvBlock
from audiofew.nn.encoders.base import Encoder

BLOCK_COUNT = 4


class CRNN(Encoder):
    """Four convolution blocks, and a unidirectional RNN over time with a residual connection.

    From Heggan et al. 2022, "MetaAudio: A Few-Shot Audio Classification Benchmark". With the
    pooling `LastFrame` it is their backbone. One output frame spans 81 input frames, so training
    needs whole clips or long crops.

    Args:
        planes: Number of input planes.
        channels: The channels of every block, and the RNN's state size.
        pool: Each block's max-pooling window, as (frequency, time).
    """

    def __init__(self, planes: int, channels: int = 64, pool: tuple[int, int] = (3, 3)) -> None:
        super().__init__()
        require_positive("encoder", channels=channels, pool=min(pool))
        input_channels = [planes] + [channels] * (BLOCK_COUNT - 1)
        blocks = [ConvBlock(count, channels, pool, bias=True) for count in input_channels]
        self.blocks = nn.Sequential(*blocks)
        self.rnn = nn.RNN(channels, channels, batch_first=True)
        self.channels = channels
        self.min_bands = pool[0] ** BLOCK_COUNT
        self.min_frames = pool[1] ** BLOCK_COUNT

    def check_band_count(self, band_count: int) -> None:
        if band_count // self.min_bands != 1:
            raise InputError(
                f"bands={band_count} is invalid: CRNN pools {self.min_bands} to "
                f"{2 * self.min_bands - 1} bands into one. Change it, or the encoder's `pool`.",
                parameter=["model.features.bands", "model.encoder.pool"],
            )

    def forward(self, inputs: Tensor) -> Tensor:
        frames = self.blocks(inputs)[:, :, 0].mT
        states, _ = self.rnn(frames)
        return (frames + states).mT[:, :, None]
