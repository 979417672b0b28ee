"""Decodes the links of a chained or concatenated file as one recording."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from audiofew.audio.blocks import conform_blocks, slice_blocks
from audiofew.audio.containers.layout import Link
from audiofew.audio.decoders.base import (
    UNBOUNDED,
    Blocks,
    DecodeError,
    Decoder,
)


class ChainedDecoder(Decoder):
    """Converts all links to the first one's format. One link is open at a time."""

    def __init__(self, links: Sequence[Link], open_link: Callable[[Link], Decoder]) -> None:
        self._open_link = open_link
        self._frame_counts: list[tuple[Link, int]] = []
        with open_link(links[0]) as first:
            self.sample_rate, self.channel_count = first.sample_rate, first.channel_count
        for link in links:
            try:
                with open_link(link) as decoder:
                    rate_ratio = self.sample_rate / decoder.sample_rate
                    self._frame_counts.append((link, round(decoder.count_frames() * rate_ratio)))
            except DecodeError:
                self.is_truncated |= link is links[-1]
                self.is_damaged |= link is not links[-1]
        self.estimated_frame_count = self.count_frames()

    def count_frames(self) -> int:
        return sum(frame_count for _, frame_count in self._frame_counts)

    def read_blocks(self, start: int = 0, stop: int = UNBOUNDED) -> Blocks:
        offset = 0
        for link, frame_count in self._frame_counts:
            if start < offset + frame_count and offset < stop:
                with self._open_link(link) as decoder:
                    yield from self._read_link(decoder, max(0, start - offset), stop - offset)
                    is_last = link is self._frame_counts[-1][0]
                    self.is_truncated |= decoder.is_truncated and is_last
                    self.is_damaged |= decoder.is_damaged or (decoder.is_truncated and not is_last)
            offset += frame_count

    def close(self) -> None:
        """Do nothing: `read_blocks` closes each link."""

    def _read_link(self, decoder: Decoder, start: int, stop: int) -> Iterator[np.ndarray]:
        # Whole seconds are whole frames at both rates. One more lets the resampler settle.
        skipped_seconds = max(0, start // self.sample_rate - 1)
        blocks = decoder.read_blocks(skipped_seconds * decoder.sample_rate)
        rated_blocks = ((block, decoder.sample_rate) for block in blocks)
        conformed = conform_blocks(rated_blocks, self.sample_rate, self.channel_count)
        skipped_count = skipped_seconds * self.sample_rate
        return slice_blocks(conformed, start - skipped_count, stop - skipped_count)
