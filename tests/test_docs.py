"""Run each page's examples in order, in a folder where `labelm init` has run."""

import re
import shlex
from pathlib import Path

import pytest

from lab import ROOT
from labelm.config import Config
from labelm.config.complaints import dotted_keys
from labelm.session import layout

PAGES = sorted((ROOT / "docs").glob("*.md"))
BLOCK = re.compile(r"(?:<!-- ([^\n]*) -->\n)?```(\w+)\n(.*?)```", re.DOTALL)


def expanded(word):
    return sorted(Path().glob(word)) if "*" in word else [word]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_the_examples_work(page, cli):
    assert cli("init").status == 0
    names = {}
    for remark, language, text in BLOCK.findall(page.read_text("utf-8")):
        if remark.startswith("file: "):
            Path(remark.removeprefix("file: ")).write_text(text, encoding="utf-8")
        elif language == "python" and not remark:
            exec(text, names)
        elif language == "console" and not remark:
            for line in re.findall(r"(?m)^(?:\$ )?labelm (.*)", text.replace("\\\n", " ")):
                words = [match for word in shlex.split(line, comments=True) for match in expanded(word)]
                outcome = cli(*words)
                assert outcome.status == 0, f"labelm {line}\n{outcome.err}"


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", ROOT / "CHANGELOG.md", *PAGES], ids=lambda page: page.name
)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_every_key_of_the_config_is_documented():
    text = (ROOT / "docs" / "config.md").read_text("utf-8")
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", text))))
    assert {key.rpartition(".")[2] for key in dotted_keys(Config)} <= documented


def test_the_session_format_names_every_stored_path():
    page = (ROOT / "docs" / "session-format.md").read_text("utf-8")
    slots = [each for each in vars(layout).values() if isinstance(each, layout.Slot)]
    # Of a path with a number or a name in it, the part before that. Of an attribute, its name.
    names = {slot.path.partition("{}")[0].rpartition("@")[2] for slot in slots}
    assert len(names) > 50
    assert sorted(name for name in names if f"`{name}" not in page) == []
