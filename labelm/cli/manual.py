"""`manual`: the pages that are installed with labelm, for a bench PC that is offline."""

import re
from pathlib import Path
from typing import Annotated

import typer

from labelm.cli.terminal import say
from labelm.errors import InputError

_INDEX_LINE = re.compile(
    r"^\| (?:\[(?P<title>.+?)\]\((?P<path>\S+\.md)\)|(?P<heading>.+?)) \| (?P<topic>.+) \|$"
)
_REMARK_FOR_TESTS = re.compile(r"(?m)^<!--.*-->\n")


def command(
    page: Annotated[
        str | None, typer.Argument(metavar="[PAGE]", help="The page to print, such as bench.")
    ] = None,
    search: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Print the lines that hold this text.")
    ] = None,
) -> None:
    """Read the manual. It needs no internet.

    Lists the pages, and the folder that holds them. With a page's name, prints that page.
    """
    pages = _pages()
    if page is not None:
        name = Path(page).stem.lower()
        if name not in pages:
            raise InputError(f"The manual has no page {page}. Its pages are: {', '.join(pages)}.")
        pages = {name: pages[name]}
    if search is not None:
        say(_matches(pages, search) or f"No line holds {search!r}. Try fewer words.")
    elif page is not None:
        say(_text(pages[name]))
    else:
        say(_index())


def manual_folder() -> Path:
    """Returns the folder with README.md and docs/. After an editable install, that is the checkout."""
    beside_labelm = Path(__file__).resolve().parents[2]
    installed = beside_labelm / "labelm_manual"
    return installed if installed.is_dir() else beside_labelm


def _pages() -> dict[str, Path]:
    folder = manual_folder()
    paths = [*sorted(folder.glob("docs/*.md")), folder / "README.md", folder / "CHANGELOG.md"]
    return {path.stem.lower(): path for path in paths}


def _text(path: Path) -> str:
    return _REMARK_FOR_TESTS.sub("", path.read_text("utf-8"))


def _matches(pages: dict[str, Path], wanted: str) -> str:
    return "\n".join(
        f"{name}: {line}"
        for name, path in pages.items()
        for line in _text(path).splitlines()
        if wanted.casefold() in line.casefold()
    )


def _index() -> str:
    """Returns the README's index, with the name by which each page is asked for."""
    folder = manual_folder()
    tables = _text(folder / "README.md").partition("## Manual")[2]
    lines = [f"The manual is in {folder / 'docs'}"]
    for row in filter(None, map(_INDEX_LINE.match, tables.splitlines())):
        if row["heading"]:
            lines.append(f"\n{row['heading']}")
        else:
            lines.append(f"  {Path(row['path']).stem.lower():20}{row['title']}: {row['topic']}")
    lines.append("\nTo read a page:  labelm manual first-experiment")
    lines.append('To find words:   labelm manual --search "no comb"')
    return "\n".join(lines)
