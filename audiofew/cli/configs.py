"""`audiofew configs`."""

from audiofew.cli import create_parser
from audiofew.cli.terminal import print_table
from audiofew.experiment.configs import find_config, list_shipped_configs
from audiofew.utils.text import read_text


def run(arguments: list[str]) -> None:
    parser = create_parser("configs")
    parser.add_argument("name", nargs="?", help="print this config, as a template for your own")
    if name := parser.parse_args(arguments).name:
        print(read_text(find_config(name)), end="")
        return
    rows = [
        [name, read_text(path).partition("\n")[0].lstrip("# ")]
        for name, path in list_shipped_configs().items()
    ]
    print_table(["name", "description"], rows)
