import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from sounds import RATE, generate_recording

from audiofew.audio.channels import ChannelMixer
from audiofew.audio.microphone import BLOCK_SECONDS, CapturedBlock, _Capture
from audiofew.audio.timestamps import read_start_time
from audiofew.detection.live import Listener

WAVEFORM = generate_recording([(2, "chirp")], 4)


def split_blocks(waveform, origin):
    """Yield half-second blocks, of which every other one arrives late."""
    for index, samples in enumerate(np.split(waveform, 2 * len(waveform) // RATE)):
        yield CapturedBlock(samples, origin + (index + 1) / 2 + 0.2 * (index % 2), index > 0)


def create_listener(recognizer, clip_directory=None):
    return Listener(lambda: recognizer.create_detector(RATE), clip_directory)


def test_listener_keeps_wall_clock_times_across_a_gap(recognizer, caplog):
    origin, wall_origin = time.monotonic(), time.time()
    listener = create_listener(recognizer, Path("clips"))
    blocks = [*split_blocks(WAVEFORM, origin), *split_blocks(WAVEFORM, origin + 34)]
    (expected,) = recognizer.detect(WAVEFORM, sample_rate=RATE)
    found = list(listener.detect_events(blocks))
    for offset, (event, timestamp, clip) in zip((0, 34), found, strict=True):
        assert event.start == pytest.approx(offset + expected.start)
        assert timestamp.timestamp() - wall_origin == pytest.approx(event.start, abs=0.1)
        first = round((read_start_time(clip).time - timestamp).total_seconds() + expected.start, 1)
        samples, _ = soundfile.read(clip, dtype="float32")
        assert WAVEFORM.tobytes().index(samples.tobytes()) / 4 / RATE == pytest.approx(
            first, abs=0.1
        )
        assert len(samples) > RATE
    assert (listener.recorded_seconds, listener.lost_seconds) == pytest.approx((8, 30))
    assert "Lost 30.00 s" in caplog.text


def test_listener_reports_pending_events_when_the_device_drops_out(recognizer):
    def iterate_blocks():
        yield from split_blocks(WAVEFORM[: 3 * RATE], 0)
        yield CapturedBlock(np.empty(0, np.float32), 6, False)
        pytest.fail("The listener waited for the device.")

    assert next(create_listener(recognizer).detect_events(iterate_blocks())).event.label == "chirp"


def test_listener_reports_a_loss_that_the_device_does_not_flag(recognizer, caplog):
    listener = create_listener(recognizer)
    times = [1, 2, 3, *range(9, 22)]
    blocks = [CapturedBlock(np.zeros(RATE, np.float32), arrival, True) for arrival in times]
    assert list(listener.detect_events(blocks)) == []
    assert listener.lost_seconds == 5
    assert caplog.text.count("digital silence") == 1


def test_listener_continues_if_a_clip_cannot_be_saved(recognizer, caplog):
    Path("clips").touch()
    (found,) = create_listener(recognizer, Path("clips")).detect_events(split_blocks(WAVEFORM, 0))
    assert found.clip is None
    assert "was not saved" in caplog.text


def test_capture_marks_overflows_and_drops_the_oldest_backlog():
    capture, stop = _Capture(ChannelMixer(1), max_backlog=3 * BLOCK_SECONDS), threading.Event()
    stop.set()

    def receive(*values, overflow_value=None):
        for value in values:
            status = SimpleNamespace(input_overflow=value == overflow_value)
            capture._receive_samples(np.full((1, 1), value, np.float32), 1, None, status)
        return [(b.samples.tolist(), b.is_contiguous) for b in capture.read_blocks(stop, 1)]

    assert receive(1, 2) == [([1, 2], False)]
    assert receive(3, 4, 5, overflow_value=4) == [([3], True), ([4, 5], False)]
    assert receive(6, 7, 8, 9) == [([7, 8, 9], False)]
