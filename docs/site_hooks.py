"""MkDocs hooks: add the pages from outside `docs`, and each command's help."""

import contextlib
import io
import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

from audiofew.cli import COMMANDS, main

DOCS_DIRECTORY = Path(__file__).resolve().parent
ROOT = DOCS_DIRECTORY.parent
OUTSIDE_PAGES = {"index.md": ROOT / "README.md", "changelog.md": ROOT / "CHANGELOG.md"}
COMMANDS_MARKER = "<!-- commands -->"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for name, path in OUTSIDE_PAGES.items():
        files.append(File.generated(config, name, abs_src_path=str(path)))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    if COMMANDS_MARKER in markdown:
        return markdown.replace(COMMANDS_MARKER, "\n".join(map(render_command, COMMANDS)))
    directory = Path(page.file.abs_src_path).parent
    pattern = r"\[([^\]]*)\]\((?!http|#)([^)#]+)([^)]*)\)"
    return re.sub(pattern, lambda match: convert_link(directory, *match.groups()), markdown)


def convert_link(directory: Path, text: str, target: str, anchor: str) -> str:
    """Return a link within the site, or the text and path of a file that only the repository has."""
    path = (directory / target).resolve()
    for name, page_path in OUTSIDE_PAGES.items():
        if path == page_path:
            return f"[{text}]({name}{anchor})"
    if path.parent == DOCS_DIRECTORY and path.suffix != ".py":
        return f"[{text}]({path.name}{anchor})"
    return f"{text} (`{path.relative_to(ROOT)}`)"


def render_command(command: str) -> str:
    os.environ |= {"COLUMNS": "100", "NO_COLOR": "1"}
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.suppress(SystemExit):
        main([command, "--help"])
    return f"## {command}\n\n```text\n{output.getvalue()}```\n"
