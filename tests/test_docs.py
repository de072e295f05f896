"""Run each page's examples in order, in a folder where `labelm init` has run."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from rich.console import Console

from lab import LABELM, ROOT
from labelm.cli import manual
from labelm.cli.terminal import stdout
from labelm.manual import manual_folder
from labelm.session import layout

PAGES = sorted((ROOT / "docs").glob("*.md"))
FIGURES = ROOT / "benchmarks" / "figures.md"
BLOCK = re.compile(r"(?:<!-- ([^\n]*) -->\n)?```(\w+)\n(.*?)```", re.DOTALL)


def expanded(word):
    return sorted(Path().glob(word)) if "*" in word else [word]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_the_examples_work(page, cli, undrawn):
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
    "page", [ROOT / "README.md", ROOT / "CHANGELOG.md", FIGURES, *PAGES], ids=lambda page: page.name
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


def test_the_session_format_names_every_stored_path():
    page = (ROOT / "docs" / "outputs.md").read_text("utf-8")
    slots = [each for each in vars(layout).values() if isinstance(each, layout.Slot)]
    # Of a path with a number or a name in it, the part before that. Of an attribute, its name.
    names = {slot.path.partition("{}")[0].rpartition("@")[2] for slot in slots}
    assert len(names) > 50
    assert sorted(name for name in names if f"`{name}" not in page) == []


def test_the_installed_manual_has_every_page_and_picture():
    for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", FIGURES, *(ROOT / "docs").iterdir()]:
        assert (manual_folder() / path.relative_to(ROOT)).read_bytes() == path.read_bytes()


def test_the_index_names_each_of_at_most_twenty_pages(cli):
    assert len(PAGES) <= 20
    named = set(re.findall(r"→([\w-]+)", cli("manual").out))
    assert named == {page.stem for page in PAGES} | {"changelog", "figures"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_fits_a_narrow_terminal_with_no_markdown_and_nothing_cut_off(cli, monkeypatch, page):
    monkeypatch.setattr(stdout, "_width", 80)
    printed = cli("manual", page.stem).out
    assert max(map(len, printed.splitlines())) <= 80
    assert not re.search(r"<!--|```|\|---|\.md[#)]", printed)
    assert printed.count("…") == page.read_text("utf-8").count("…")


@pytest.mark.parametrize(("keys", "screens"), [("q", 1), (" \rQ", 3)])
def test_a_console_shows_a_screenful_for_each_key(cli, monkeypatch, keys, screens):
    console = Console(width=80, height=12, force_terminal=True, color_system=None, legacy_windows=False)
    monkeypatch.setattr(manual, "stdout", console)
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr(typer, "getchar", iter(keys).__next__)
    assert cli("manual", "method").out.count("\n") == 10 * screens


def test_the_manual_keeps_its_greek_letters_under_a_windows_code_page():
    environment = os.environ | {"PYTHONIOENCODING": "cp850"}
    done = subprocess.run([*LABELM, "manual", "method"], env=environment, capture_output=True, check=True)
    assert "θ" in done.stdout.decode()


def test_a_page_is_found_by_the_text_of_a_link_and_an_unknown_one_is_refused(cli):
    assert "warm_up_db" in cli("manual", "config.md#the-room").out
    refused = cli("manual", "wiring")
    assert refused.status == 2
    assert "bench" in refused.err


def test_a_search_finds_a_message_and_names_its_page(cli):
    assert "troubleshooting: " in cli("manual", "--search", "THERE IS NO COMB").out
    assert cli("manual", "scores", "--search", "There is no comb").out.startswith("No line holds")


def test_every_example_config_points_to_a_page():
    for config in (ROOT / "configs").glob("*.yaml"):
        named = re.findall(r"`labelm manual ([\w-]+)`", config.read_text("utf-8"))
        assert named, config.name
        assert set(named) <= {page.stem for page in PAGES}


def test_the_source_has_every_page_that_it_names_and_every_message_that_is_quoted():
    files = [*ROOT.glob("labelm/**/*.py"), *ROOT.glob("drivers/**/*.py")]
    source = "".join(file.read_text("utf-8") for file in files)
    assert set(re.findall(r"docs/([\w-]+)\.md", source)) <= {page.stem for page in PAGES}

    joined = re.sub(r'"\n *f?"', "", source)  # a long message is written on several lines
    page = (ROOT / "docs" / "troubleshooting.md").read_text("utf-8")
    quoted = re.findall(r'\| "([^"]+)"', page)
    assert len(quoted) > 30
    assert [words for words in quoted if words not in joined] == []
