"""`audiofew cluster`."""

from pathlib import Path

from audiofew.cli import create_parser
from audiofew.cli.options import add_output_options, has_duplicate_paths
from audiofew.cli.terminal import print_table
from audiofew.utils.outputs import check_output, write_output

HEADER = "cluster", "stretches", "minutes", "files", "most typical", "start"


def run(arguments: list[str]) -> None:
    parser = create_parser("cluster")
    add = parser.add_argument
    add("directory", type=Path, metavar="DIRECTORY", help="the output of `index`")
    add_output_options(parser, "FILE.csv")
    add(
        "--plot", type=Path, metavar="FILE.png", help="the sheet (default: the output's name, .png)"
    )
    add("--cluster_count", type=int, metavar="N", help="(default: the best separated, up to 30)")
    options = parser.parse_args(arguments)
    check_output(options.output, options.overwrite)
    sheet_path = options.plot
    if not sheet_path and options.output.suffix.lower() == ".csv":
        sheet_path = options.output.with_suffix(".png")
    check_output(sheet_path, options.overwrite, suffix=".png")
    if has_duplicate_paths(options.output, sheet_path):
        parser.error("--output and --plot must be different files")

    from audiofew.index.sound_index import SoundIndex

    index = SoundIndex(options.directory)
    clustering = index.cluster(options.cluster_count)
    write_output(options.output, clustering.format_csv(), options.overwrite)
    if sheet_path:
        write_output(sheet_path, index.plot_clusters(clustering), options.overwrite)
    rows = [
        (c.name, len(c.stretches), c.seconds / 60, c.file_count, *c.typical[0][:2])
        for c in clustering.clusters
    ]
    print_table(HEADER, rows)
    print("\nMost unusual:")
    print_table(["file", "start", "end", "score"], [hit[:4] for hit in clustering.unusual])
