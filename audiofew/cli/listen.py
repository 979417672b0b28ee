"""`audiofew listen`."""

import argparse
import functools
import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from audiofew.annotations.writing import format_json_line, format_timestamp
from audiofew.cli import create_parser
from audiofew.cli.options import add_min_gap_option, add_threshold_option
from audiofew.cli.terminal import print_table
from audiofew.utils.outputs import check_output

STOP_SIGNALS = signal.SIGINT, signal.SIGTERM

logger = logging.getLogger(__name__)


def _parse_arguments(arguments: list[str]) -> argparse.Namespace:
    parser = create_parser("listen")
    parser.epilog = "It prints one line of JSON per event, until Ctrl-C or SIGTERM."
    mode = parser.add_mutually_exclusive_group(required=True).add_argument
    mode("recognizer", type=Path, nargs="?", metavar="NAME.safetensors", help="from `enroll`")
    mode("--list_devices", action="store_true", help="print the input devices")
    add = parser.add_argument
    add(
        "--device", metavar="NAME", help="a part of its name, or its number (default: the system's)"
    )
    add("--sample_rate", type=int, metavar="R", help="in Hz (default: the device's)")
    add("--channel", type=int, metavar="N", help="counted from 1 (default: mix the first two)")
    add_threshold_option(parser)
    add_min_gap_option(parser)
    add("--clips", type=Path, metavar="DIR", help="save each event's audio there")
    return parser.parse_args(arguments)


def run(arguments: list[str]) -> None:
    options = _parse_arguments(arguments)

    from audiofew.audio.microphone import Microphone, list_input_devices
    from audiofew.detection.live import Listener
    from audiofew.recognizer import Recognizer

    if options.list_devices:
        print_table(("number", "name", "channels", "sample rate"), list_input_devices())
        return
    if options.clips:
        check_output(options.clips / "clip.wav", overwrite=True)
    recognizer = Recognizer.load(options.recognizer)
    device = int(options.device) if (options.device or "").isdecimal() else options.device
    microphone = Microphone(device, options.sample_rate, options.channel)
    create_detector = functools.partial(
        recognizer.create_detector,
        microphone.sample_rate,
        threshold=options.threshold,
        min_gap=options.min_gap,
    )
    if labels := create_detector().skipped_labels:
        logger.warning(
            f"{microphone.sample_rate:,} Hz is too low to search for {', '.join(labels)}"
        )
    listener, event_count = Listener(create_detector, options.clips), 0
    with _handle_stop_signals() as stop, closing(microphone.read_blocks(stop)) as blocks:
        for event, timestamp, clip in listener.detect_events(blocks):
            fields = {"timestamp": format_timestamp(timestamp)}
            if clip:
                fields["clip"] = str(clip)
            print(format_json_line(event, fields), flush=True)
            event_count += 1
    logger.info(
        f"{event_count:,} event(s) in {listener.recorded_seconds / 60:,.1f} minutes; "
        f"{listener.lost_seconds:,.2f} s of audio lost"
    )


@contextmanager
def _handle_stop_signals() -> Iterator[threading.Event]:
    """Yield an event that the first stop signal sets. A second signal has its usual effect."""
    stop = threading.Event()
    previous_handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}

    def restore_handlers() -> None:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)

    def request_stop(number: int, frame: object) -> None:
        restore_handlers()
        stop.set()

    for number in STOP_SIGNALS:
        signal.signal(number, request_stop)
    try:
        yield stop
    finally:
        restore_handlers()
