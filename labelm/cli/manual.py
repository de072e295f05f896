"""`manual`: the installed pages, laid out for a terminal."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Markdown, TableElement
from rich.segment import SegmentLines
from rich.table import Table

from labelm.cli.terminal import flush, say, stdout
from labelm.errors import InputError
from labelm.manual import markdown_of, pages

_LINK = re.compile(r"\[([^]]+)\]\((?:[\w./]*?([\w-]+)\.md)?(?:#[\w-]+)?\)")
_PICTURE = re.compile(r"(?m)^!\[.*\n")
_WIDEST = 110  # columns; longer lines are hard to read
_HOW_TO_READ = """
Read a page with `labelm manual first-experiment`, and find words with `labelm manual --search "no comb"`.
`labelm serve` shows the same pages in a browser.
"""


class _WholeTable(TableElement):
    """A table that folds a long key, where Rich's would cut it off."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            assert isinstance(table, Table)
            for column in table.columns:
                column.overflow = "fold"
            yield table


class _Page(Markdown):
    elements = Markdown.elements | {"table_open": _WholeTable}


def command(
    page: Annotated[str | None, typer.Argument(metavar="[PAGE]", help="A page, such as bench.")] = None,
    search: Annotated[str | None, typer.Option(metavar="TEXT", help="Print the lines that hold it.")] = None,
) -> None:
    """Read the manual. It needs no internet.

    Lists the pages. With a page's name, shows that page.
    """
    chosen = pages()
    name = Path(page or "readme").stem.lower()
    if name not in chosen:
        raise InputError(f"The manual has no page {page}. Its pages are: {', '.join(chosen)}.")
    text = markdown_of(chosen[name])
    if search is not None:
        _show(_matches({name: chosen[name]} if page else chosen, search))
    else:
        _show(text if page else text[text.index("## Manual") :] + _HOW_TO_READ)


def _matches(among: dict[str, Path], wanted: str) -> str:
    """Returns a list, in Markdown, of the lines that hold the text."""
    lines = [
        f"- **{name}**: {line.strip('#-| ').replace(' | ', ' · ')}"
        for name, path in among.items()
        for line in markdown_of(path).splitlines()
        if wanted.casefold() in _LINK.sub(r"\1", line).replace("`", "").casefold()
    ]
    return "\n".join(lines) or "No line holds these words. Try fewer."


def _show(markdown: str) -> None:
    """Prints a screenful at a time. Windows' `more` would garble every letter beyond its code page."""
    text = _LINK.sub(lambda link: f"{link[1]} (→`{link[2].lower()}`)" if link[2] else link[1], markdown)
    page = _Page(_PICTURE.sub("", text), code_theme="ansi_dark", hyperlinks=False)
    lines = stdout.render_lines(page, stdout.options.update_width(min(stdout.width, _WIDEST)), pad=False)
    is_read_by_a_person = stdout.is_terminal and sys.stdin.isatty()
    screenful = max(stdout.height - 2, 1) if is_read_by_a_person else len(lines)
    for first in range(0, len(lines), screenful):
        if first and not _wants_more():
            return
        say(SegmentLines(lines[first : first + screenful], new_lines=True))


def _wants_more() -> bool:
    prompt = "Any key shows more, and q ends."
    flush()
    print(prompt, end="\r", flush=True)
    key = typer.getchar()
    print(" " * len(prompt), end="\r", flush=True)
    return key.lower() != "q"
