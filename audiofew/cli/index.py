"""`audiofew index`."""

from pathlib import Path

from audiofew.cli import create_parser
from audiofew.cli.options import (
    add_band_option,
    add_channel_option,
    add_commercial_option,
    add_encoder_option,
)
from audiofew.cli.slurm_options import add_shard_options, get_slurm_config
from audiofew.cli.terminal import escape_control_characters
from audiofew.errors import raise_failures
from audiofew.utils.process import retain_freed_memory


def run(arguments: list[str]) -> None:
    parser = create_parser("index")
    parser.epilog = "The same command resumes a stopped job, or updates the index."
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="recordings, or directories of them")
    add("--output", type=Path, required=True, metavar="DIRECTORY", help="a new or existing index")
    add_encoder_option(parser)
    add_commercial_option(parser)
    add_band_option(parser, "all")
    add_channel_option(parser)
    add_shard_options(parser)
    options = parser.parse_args(arguments)
    slurm = get_slurm_config(options)
    retain_freed_memory()

    from audiofew.index.sound_index import SoundIndex

    settings = {
        name: getattr(options, name) for name in ("encoder", "commercial", "band", "channel")
    }
    index = SoundIndex.build(options.paths, options.output, slurm=slurm, **settings)
    update = index.last_update
    print(
        f"{len(update.embedded):,} embedded, {len(update.reused):,} moved or copied, "
        f"{len(update.unchanged):,} unchanged, {len(update.removed):,} removed."
    )
    print(
        f"{escape_control_characters(options.output)} holds {len(index.files):,} recording(s), "
        f"{index.seconds / 60:,.1f} minutes."
    )
    print(f"The encoder's licence: {escape_control_characters(index.embedder.licence)}.")
    usable_count = len(update.embedded) + len(update.reused) + len(update.unchanged)
    raise_failures([*update.errors.values(), *[None] * usable_count], parameter="channel")
