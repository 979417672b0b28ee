"""`audiofew serve`."""

import argparse
import sys
import threading
import webbrowser
from pathlib import Path

from audiofew.cli import create_parser
from audiofew.cli.options import add_encoder_option
from audiofew.cli.survey_options import TIME_ZONE_HELP
from audiofew.cli.terminal import escape_control_characters
from audiofew.utils.dependencies import require_modules


def _parse_arguments(arguments: list[str]) -> argparse.Namespace:
    parser = create_parser("serve")
    parser.epilog = (
        "The recordings are only read. The server accepts no connection from other machines."
    )
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "directory", nargs="?", type=Path, metavar="DIRECTORY", help="the recordings"
    )
    source.add_argument("--demo", action="store_true", help="use generated recordings")
    add = parser.add_argument
    add(
        "--project",
        type=Path,
        metavar="DIR",
        help="where your work is saved (default: a directory for DIRECTORY among your user data)",
    )
    add("--port", type=int, help="default: 8765, or a free one if that is busy")
    add("--no_browser", action="store_true", help="only print the address")
    add_encoder_option(parser)
    add("--time_zone", metavar="ZONE", help=TIME_ZONE_HELP)
    return parser.parse_args(arguments)


def run(arguments: list[str]) -> None:
    options = _parse_arguments(arguments)
    require_modules("The web app", "fastapi", "uvicorn", extra="web")

    from audiofew.audio.timestamps import parse_time_zone
    from audiofew.web.demo import write_demo
    from audiofew.web.project import Project, ProjectConfig, get_projects_directory
    from audiofew.web.server import Server

    time_zone = parse_time_zone(options.time_zone) if options.time_zone else None
    if options.demo:
        options.directory = get_projects_directory().with_name("demo")
        write_demo(options.directory)
    config = ProjectConfig(encoder=options.encoder, time_zone=time_zone)
    with Project(options.directory, options.project, config) as project:
        server = Server(project, options.port)
        lines = [
            f"Recordings (only read): {project.root}",
            f"Your work is saved in:  {project.directory}",
            f"Open {server.url}",
            "Press Ctrl+C to stop.",
        ]
        print(*map(escape_control_characters, lines), sep="\n", flush=True)
        if sys.stdout.isatty() and not options.no_browser:
            url = server.create_launch_url()
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        server.run()
