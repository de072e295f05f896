import pytest

from labelm.config import TaskConfig
from labelm.tables import load_task


@pytest.fixture
def save(tmp_path):
    """Write text, bytes or rows of cells to a file."""

    def save(content, name="table.csv"):
        if isinstance(content, list):
            content = "".join(",".join(map(str, row)) + "\n" for row in content)
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def load(save):
    return lambda content, **keys: load_task(TaskConfig(file=save(content), **keys), seed=0)


@pytest.fixture
def rows():
    """A header and twelve rows, sorted by class."""
    lengths = [5.1, 4.9, 4.7, 4.6, 5.5, 5.4, 7.25, 6.4, 6.9, 5.5, 6.5, 5.7]
    tilts = [-0.5, 0.25, 1.5, -2.75, 0.5, 3.5, -1.5, 2.5, 0.75, 1.25, -0.25, 4.5]
    counts = [12, 15, 12, 40, 33, 15, 71, 64, 58, 90, 64, 77]
    kinds = ["oak"] * 6 + ["pine"] * 6
    return [["length", "tilt", "count", "tree"], *map(list, zip(lengths, tilts, counts, kinds, strict=True))]
