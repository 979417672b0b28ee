"""Records from an input device through PortAudio, and reopens the device when it drops out."""

import itertools
import logging
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from audiofew.audio.channels import ChannelMixer, check_channel
from audiofew.errors import InputError, format_list
from audiofew.utils.dependencies import require_modules

BLOCK_SECONDS = 0.05
LATENCY_SECONDS = 0.2  # the size of the device's buffer
MAX_MIXED_CHANNELS = 2  # a sound server offers dozens of channels, whatever its source has

logger = logging.getLogger(__name__)


class InputDevice(NamedTuple):
    number: int
    name: str
    channel_count: int
    sample_rate: int


class CapturedBlock(NamedTuple):
    """Consecutive mono samples. A block without any says that the device has dropped out.

    Attributes:
        arrival_time: The `time.monotonic()` at which the last sample arrived.
        is_contiguous: Whether it directly follows the previous block, with no sample lost.
    """

    samples: np.ndarray
    arrival_time: float
    is_contiguous: bool


def list_input_devices() -> list[InputDevice]:
    devices = _import_sounddevice().query_devices()
    return [_convert_device(device) for device in devices if device["max_input_channels"]]


class Microphone:
    """An input device.

    Args:
        device: Its number, or a part of its name. By default it is the system's default input.
        sample_rate: By default the device's own.
        channel: The channel to record, from 1. By default the first two are mixed.
        timeout: The seconds without samples after which the device is reopened.
        max_backlog: The seconds of audio that are kept for a slow consumer. Older audio is lost.

    Raises:
        InputError: There is no such device, or it does not support the settings.
    """

    def __init__(
        self,
        device: int | str | None = None,
        sample_rate: int | None = None,
        channel: int | None = None,
        timeout: float = 3.0,
        max_backlog: float = 60.0,
    ) -> None:
        self._sounddevice = _import_sounddevice()
        found = self._find_device(device)
        check_channel(channel, found.channel_count, found.name)
        self.name = found.name
        self.sample_rate = found.sample_rate if sample_rate is None else sample_rate
        # A device's number changes when it is plugged in again.
        self._query, self._number = found.name if isinstance(device, int) else device, found.number
        self._channel = channel
        self._channel_count = channel or min(found.channel_count, MAX_MIXED_CHANNELS)
        self._timeout, self._max_backlog = timeout, max_backlog

    def read_blocks(self, stop: threading.Event) -> Generator[CapturedBlock, None, None]:
        """Yield what is recorded until `stop` is set. Once started, it waits for a lost device."""
        error_types = self._sounddevice.PortAudioError, InputError
        try:
            capture = self._start_capture()
        except error_types as error:
            message = f"{self.name} cannot record at sample_rate={self.sample_rate} ({error})."
            raise InputError(message, parameter="sample_rate") from None
        logger.info(f"Listening to {self.name} at {self.sample_rate:,} Hz")
        while True:
            with closing(capture):
                yield from capture.read_blocks(stop, self._timeout)
            if stop.is_set():
                return
            logger.warning(f"{self.name} stopped delivering audio. Waiting for it to return.")
            yield CapturedBlock(np.empty(0, np.float32), time.monotonic(), is_contiguous=False)
            while not _wait_for_stop(stop, self._timeout / 3):
                with suppress(*error_types):
                    capture = self._restart_capture()
                    break
            else:
                return

    def _find_device(self, query: int | str | None) -> InputDevice:
        try:
            return _convert_device(self._sounddevice.query_devices(query, "input"))
        except (ValueError, self._sounddevice.PortAudioError):
            devices = [f"{device.number}: {device.name}" for device in list_input_devices()]
        problem = f"device={query} does not name exactly one input device."
        if query is None:
            problem = "There is no default input device."
        choices = f"The input devices are:{format_list(devices)}" if devices else "None was found."
        raise InputError(f"{problem} {choices}", parameter="device")

    def _start_capture(self) -> "_Capture":
        capture = _Capture(ChannelMixer(self._channel_count, self._channel), self._max_backlog)
        capture.start(self._sounddevice, self._number, self.sample_rate, self._channel_count)
        return capture

    def _restart_capture(self) -> "_Capture":
        # PortAudio lists the devices only when it is initialised, for which there is no public call.
        with suppress(self._sounddevice.PortAudioError):
            self._sounddevice._terminate()
        self._sounddevice._initialize()
        self._number = self._find_device(self._query).number
        return self._start_capture()


class _Packet(NamedTuple):
    """The samples of one callback. Consecutive sequence numbers mean that none were lost between."""

    sequence_number: int
    samples: np.ndarray
    arrival_time: float


class _Capture:
    """One open stream. Its callback only queues samples, so that it is never late."""

    def __init__(self, mixer: ChannelMixer, max_backlog: float) -> None:
        self._mixer = mixer
        self._packets = deque[_Packet](maxlen=max(1, round(max_backlog / BLOCK_SECONDS)))
        self._received_number, self._consumed_number = 1, 0
        self._arrival_time = time.monotonic()

    def start(self, sounddevice: Any, device: int, sample_rate: int, channel_count: int) -> None:
        block_size = round(BLOCK_SECONDS * sample_rate)
        self._stream = sounddevice.InputStream(
            sample_rate,
            block_size,
            device,
            channel_count,
            dtype="float32",
            latency=LATENCY_SECONDS,
            callback=self._receive_samples,
        )
        try:
            self._stream.start()
        except BaseException:
            self.close()
            raise
        self._arrival_time = time.monotonic()

    def close(self) -> None:
        self._stream.close(ignore_errors=True)

    def read_blocks(self, stop: threading.Event, timeout: float) -> Iterator[CapturedBlock]:
        """Yield blocks until `stop` is set, or no samples have arrived for `timeout` seconds."""
        is_finished = False
        while not is_finished:
            is_stopped = _wait_for_stop(stop, BLOCK_SECONDS)
            is_finished = is_stopped or time.monotonic() - self._arrival_time > timeout
            yield from self._drain_packets()

    def _receive_samples(self, samples: np.ndarray, count: int, times: Any, status: Any) -> None:
        self._received_number += 2 if status.input_overflow else 1
        self._arrival_time = time.monotonic()
        self._packets.append(_Packet(self._received_number, samples.copy(), self._arrival_time))

    def _drain_packets(self) -> Iterator[CapturedBlock]:
        """Join the queued packets, because a consumer catches up faster with large blocks."""
        packets = [self._packets.popleft() for _ in range(len(self._packets))]
        runs = itertools.groupby(enumerate(packets), lambda pair: pair[1].sequence_number - pair[0])
        for _, pairs in runs:
            run = [packet for _, packet in pairs]
            is_contiguous = run[0].sequence_number == self._consumed_number + 1
            self._consumed_number = run[-1].sequence_number
            samples = self._mixer.mix(np.concatenate([packet.samples for packet in run]))
            yield CapturedBlock(samples, run[-1].arrival_time, is_contiguous)


def _wait_for_stop(stop: threading.Event, seconds: float) -> bool:
    """Sleep without `stop.wait`, whose lock could deadlock a signal handler that sets `stop`."""
    time.sleep(seconds)
    return stop.is_set()


def _convert_device(device: dict[str, Any]) -> InputDevice:
    sample_rate = round(device["default_samplerate"])
    return InputDevice(device["index"], device["name"], device["max_input_channels"], sample_rate)


def _import_sounddevice() -> ModuleType:
    require_modules("Listening", "sounddevice", extra="listen")
    try:
        import sounddevice
    except OSError:
        raise InputError(
            "Listening needs the PortAudio library. On Debian and Ubuntu, install libportaudio2."
        ) from None
    return sounddevice
