"""`audiofew embed`."""

import io

from audiofew.cli import create_parser
from audiofew.cli.options import (
    add_band_option,
    add_channel_option,
    add_clip_arguments,
    add_commercial_option,
    add_encoder_option,
    add_output_options,
)
from audiofew.cli.terminal import escape_control_characters
from audiofew.errors import raise_failures
from audiofew.utils.outputs import check_output, write_output
from audiofew.utils.process import retain_freed_memory


def run(arguments: list[str]) -> None:
    parser = create_parser("embed")
    add_clip_arguments(parser)
    add_output_options(parser, "FILE.npz")
    add_encoder_option(parser)
    add_commercial_option(parser)
    add_band_option(parser, "the encoder's own, which for the bundled one is 0 8000")
    add_channel_option(parser)
    options = parser.parse_args(arguments)
    check_output(options.output, options.overwrite, suffix=".npz")
    retain_freed_memory()

    import numpy as np

    from audiofew.embedding.loading import load_embedder
    from audiofew.recognition.band import apply_requested_band
    from audiofew.recognition.inputs import embed_inputs, list_inputs

    inputs, embedder = (
        list_inputs(options.paths),
        load_embedder(options.encoder, options.commercial),
    )
    if options.band:
        embedder = apply_requested_band(embedder, options.band)
    embeddings, errors = embed_inputs(embedder, inputs, options.channel)
    if files := [item.name for item, error in zip(inputs, errors, strict=True) if not error]:
        buffer = io.BytesIO()
        np.savez(buffer, files=np.array(files), embeddings=embeddings)
        write_output(options.output, buffer.getvalue(), options.overwrite)
        print(f"{len(files):,} embedding(s) of {embedder.dimension:,} dimensions.")
        print(f"The encoder's licence: {escape_control_characters(embedder.licence)}.")
        print(f"Saved in {escape_control_characters(options.output)}")
    raise_failures(errors, parameter="channel")
