"""`audiofew search`."""

import argparse
import logging
from pathlib import Path

from audiofew.cli import create_parser
from audiofew.cli.options import add_band_option, add_output_options
from audiofew.cli.terminal import print_table
from audiofew.utils.outputs import check_output, write_output

logger = logging.getLogger(__name__)


def _parse_arguments(arguments: list[str]) -> argparse.Namespace:
    parser = create_parser("search")
    add = parser.add_argument
    add("directory", type=Path, metavar="DIRECTORY", help="the output of `index`")
    add_query = parser.add_mutually_exclusive_group(required=True).add_argument
    add_query("--example", type=Path, metavar="FILE", help="a clip, or a recording with --start")
    add_query("--text", help="a description, if the index's encoder embeds text")
    add_query("--recognizer", type=Path, metavar="FILE", help="the output of `enroll`")
    add("--start", type=float, metavar="S", help="where the sound starts in the example")
    add("--end", type=float, metavar="S", help="where it ends")
    add_band_option(parser, "those of the example")
    add("--label", help="one class of the recognizer (default: all)")
    add("--top_k", type=int, metavar="N", help="the number of hits (default: 10)")
    add("--max_per_file", type=int, metavar="N", help="spread the hits over recordings")
    add("--windows", action="store_true", help="return whole windows, without reading any audio")
    add_output_options(parser, "FILE.csv", required=False)
    add("--clips", type=Path, metavar="DIR", help="write the hits as WAV files")
    add("--padding", type=float, default=1.0, metavar="S", help="around each clip (default: 1)")
    options = parser.parse_args(arguments)
    if not options.example and any(
        v is not None for v in (options.start, options.end, options.band)
    ):
        parser.error("--start, --end and --band describe an --example")
    if options.label is not None and not options.recognizer:
        parser.error("--label selects a class of a --recognizer")
    return options


def run(arguments: list[str]) -> None:
    options = _parse_arguments(arguments)

    from audiofew.detection.clips import check_clip_directory
    from audiofew.index.hits import COLUMNS, check_padding, format_hits
    from audiofew.index.sound_index import SoundIndex

    check_output(options.output, options.overwrite)
    if options.clips:
        check_clip_directory(options.clips)
        check_padding(options.padding)
    index = SoundIndex(options.directory)
    settings = {"max_per_file": options.max_per_file, "localize": not options.windows}
    if options.top_k is not None:
        settings["top_k"] = options.top_k
    if options.example:
        hits = index.search(
            options.example, options.start, options.end, band=options.band, **settings
        )
    elif options.recognizer:
        from audiofew.recognizer import Recognizer

        hits = index.search_recognizer(
            Recognizer.load(options.recognizer), options.label, **settings
        )
    else:
        hits = index.search_text(options.text, **settings)

    if options.output:
        write_output(options.output, format_hits(hits), options.overwrite)
    else:
        header = [*COLUMNS, "label"] if options.recognizer else COLUMNS
        rows = [(h.file, f"{h.start:.3f}", f"{h.end:.3f}", h.score, h.label) for h in hits]
        print_table(header, [row[: len(header)] for row in rows])
    logger.info(f"{len(hits):,} hit(s) in {index.seconds / 60:,.1f} minutes")
    if options.clips:
        clip_count = len(index.write_clips(hits, options.clips, options.padding))
        logger.info(f"Saved {clip_count:,} clip(s) in {options.clips}")
