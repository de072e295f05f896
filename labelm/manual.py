"""The manual that is installed with labelm, for a bench PC that is offline."""

import re
from pathlib import Path

_REMARK_FOR_TESTS = re.compile(r"(?m)^<!--.*-->\n")


def manual_folder() -> Path:
    """Returns the folder with README.md and docs/. After an editable install, that is the checkout."""
    beside_labelm = Path(__file__).resolve().parents[1]
    installed = beside_labelm / "labelm_manual"
    return installed if installed.is_dir() else beside_labelm


def pages() -> dict[str, Path]:
    """Returns each page's file by its name, with the README, the changelog and the measured figures."""
    folder = manual_folder()
    others = [folder / name for name in ("README.md", "CHANGELOG.md", "benchmarks/figures.md")]
    return {path.stem.lower(): path for path in [*sorted(folder.glob("docs/*.md")), *others]}


def markdown_of(page: Path) -> str:
    """Returns the page's text, without the remarks that tell the tests how to run its examples."""
    return _REMARK_FOR_TESTS.sub("", page.read_text("utf-8"))
