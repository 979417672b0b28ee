"""The options of the commands that can run on Slurm."""

import argparse

from audiofew.errors import InputError
from audiofew.utils.slurm import DEFAULT_SHARD_COUNT, SlurmConfig


def add_slurm_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--slurm",
        nargs="*",
        type=_parse_slurm_option,
        metavar="KEY=VALUE",
        help="run on Slurm, with these options of submitit",
    )


def add_shard_options(parser: argparse.ArgumentParser) -> None:
    add_slurm_option(parser)
    help_text = f"the number of Slurm tasks that share the files (default: {DEFAULT_SHARD_COUNT})"
    parser.add_argument("--shards", type=int, metavar="N", help=help_text)


def get_slurm_config(options: argparse.Namespace) -> SlurmConfig | None:
    """Return the config of `add_shard_options`, or None if neither option was given."""
    if options.slurm is None and options.shards is None:
        return None
    if options.slurm is None:
        raise InputError("`shards` needs `slurm`.", ["shards", "slurm"])
    shard_count = DEFAULT_SHARD_COUNT if options.shards is None else options.shards
    return SlurmConfig(shard_count, dict(options.slurm))


def _parse_slurm_option(text: str) -> tuple[str, object]:
    key, _, value = text.partition("=")
    if not value:
        raise argparse.ArgumentTypeError(f"{text} is not KEY=VALUE")
    if value.isdecimal():
        return key, int(value)
    return key, {"true": True, "false": False}.get(value, value)
