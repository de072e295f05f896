"""labelm is not on PyPI, so a command that asks pip for it by name would fetch a stranger's package."""

import re

import pytest

from lab import ROOT

BY_NAME = re.compile(
    r"""labelm\[\w|(pip|pipx|uv) (install|add)(?!.*--no-index)[^`&]* ["']?labelm(?![\w/-])"""
)
PLACES = ["*.md", "docs/*.md", "configs/*", "benchmarks/*.py", "labelm/**/*.py", "drivers/**/*.py"]


@pytest.mark.parametrize(
    ("command", "is_by_name"),
    [
        ("pip install 'labelm[notify]'", True),
        ("pip install --upgrade labelm", True),
        ("pip install . && labelm run iris.yaml", False),
        ("pip install --no-index --find-links wheels labelm", False),
    ],
)
def test_the_search_tells_a_name_from_a_path(command, is_by_name):
    assert bool(BY_NAME.search(command)) == is_by_name


def test_no_message_or_page_installs_labelm_by_its_name():
    found = [
        f"{path.name}: {line}"
        for place in PLACES
        for path in ROOT.glob(place)
        for line in path.read_text("utf-8").splitlines()
        if BY_NAME.search(line)
    ]
    assert found == []
