"""`--over`: settings that take several values, and the grid that they span."""

import itertools
import math
from collections.abc import Iterable, Iterator

import numpy as np

from labelm.config.loading import full_key
from labelm.config.public import public_choice
from labelm.config.yaml_files import parse_yaml
from labelm.errors import InputError
from labelm.wording import value_text

Axes = dict[str, list[object]]
"""Each key, as it was typed, with its values."""

_LONGEST_NAME = 200  # as Config.name allows


def parse_axes(texts: Iterable[str], most_points: int) -> Axes:
    """Returns the axes that these texts give, each as KEY=1,2,3 or KEY=FROM:TO:POINTS."""
    axes: Axes = {}
    for text in texts:
        key, _, values = (part.strip() for part in text.partition("="))
        if not values or not all(key.split(".")):
            raise InputError(f"--over {text}: write it as KEY=1,2,3 or KEY=FROM:TO:POINTS.")
        if full_key(key) in map(full_key, axes):
            raise InputError(f"--over {key}: is given twice. Put all its values in one --over.")
        room = most_points // point_count(axes)
        is_range = ":" in values and "," not in values and "\\" not in values and "/" not in values
        axes[key] = _range(text, values, room) if is_range else parse_yaml(f"[{values}]", f"--over {key}")
        if not 0 < len(axes[key]) <= room:
            raise InputError(
                f"--over {key}: the grid must have from 1 to {most_points:,} points. Take fewer."
            )
    return axes


def point_count(axes: Axes) -> int:
    """Returns how many points the grid has."""
    return math.prod(len(values) for values in axes.values())


def grid_points(axes: Axes) -> Iterator[dict[str, object]]:
    """Yields the overrides for each point. The last axis changes fastest."""
    return (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))


def point_name(name: str, point: dict[str, object], axes: Axes) -> str:
    """Returns the name of a point's session. Where it is too long, its end tells the most.

    The name goes into reports and file names, so a value that may not leave the lab is given by its number.
    """
    labels = []
    for key, value in point.items():
        shown = public_choice(full_key(key), axes[key], axes[key].index(value))
        labels.append(f"{key.rpartition('.')[2]}={value_text(shown)}")
    return " ".join([name, *labels])[-_LONGEST_NAME:]


def _range(text: str, values: str, room: int) -> list[object]:
    mend = f"--over {text}: a range is FROM:TO:POINTS, with at least 2 points, such as 1:10:40."
    try:
        first, last, count = values.split(":")
        ends = (float(first), float(last))
        points = int(count)
    except ValueError:
        raise InputError(mend) from None
    if points < 2 or not math.isfinite(ends[1] - ends[0]):
        raise InputError(mend)
    # One point too many is enough for the caller to refuse the grid.
    spaced = [float(f"{value:.12g}") for value in np.linspace(*ends, min(points, room + 1))]
    return [int(value) for value in spaced] if all(value.is_integer() for value in spaced) else list(spaced)
