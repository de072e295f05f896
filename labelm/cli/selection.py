"""The options by which `list` and `export` choose among a folder's entries."""

from typing import Annotated

from typer import Option

from labelm.catalog import Entry, select

_WHERE_HELP = "Only those where this holds, such as snr_db=24 or 'digital>0.95'. Repeatable."
Where = Annotated[list[str] | None, Option(metavar="CONDITION", help=_WHERE_HELP)]
Tag = Annotated[list[str] | None, Option(metavar="WORD", help="Only those with this tag. Repeatable.")]
Search = Annotated[
    list[str] | None, Option(metavar="TEXT", help="Only those with this in a name, tag or note. Repeatable.")
]
Sort = Annotated[str | None, Option(metavar="KEY", help="Sort by a setting or score; -KEY descends.")]


def selected(entries: list[Entry], where: Where, tags: Tag, search: Search, sort: Sort) -> list[Entry]:
    conditions = [*(where or ()), *(f"tags={tag}" for tag in tags or ())]
    return select(entries, conditions, search or (), sort)
