"""From a config file to the configs of its runs: the parts of its `campaign`, and the points of `--over`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from labelm import limits
from labelm.config.experiment import Config
from labelm.config.loading import CAMPAIGN, LEVEL, dotted, full_key, load_config, parse_overrides
from labelm.config.sweeps import Axes, grid_points, parse_axes, point_count, point_name
from labelm.config.yaml_files import read_yaml
from labelm.errors import InputError

_BLOCKS = ("task", "encoding", "training", "readout", "parameters")


@dataclass(frozen=True)
class Part:
    """One entry of a campaign: its own settings, and those that it sweeps."""

    settings: dict[str, object]
    """Dotted keys, laid over the rest of the file."""
    axes: Axes


def configs_of(path: Path, changes: dict[str, object], axes: Axes) -> Iterator[Config]:
    """Yields the config of each run.

    `--set` and `--over` win over a part's own sweep. A point that two parts share is run once.
    """
    typed = {*changes, *map(full_key, axes)}
    parts = []
    for part in _parts(path):
        own_axes = {key: values for key, values in part.axes.items() if full_key(key) not in typed}
        parts.append(Part(part.settings, own_axes))
    if sum(point_count(part.axes | axes) for part in parts) > limits.SWEEP_POINTS:
        raise InputError(f"{path}: its campaign has over {limits.SWEEP_POINTS:,} runs. Take fewer.")
    in_earlier_parts: set[str] = set()
    for part in parts:
        in_this_part = set()
        for config in _points(path, part, changes, axes):
            settings = config.model_dump_json(exclude={"name"})
            in_this_part.add(settings)
            if settings not in in_earlier_parts:
                yield config
        in_earlier_parts |= in_this_part


def _points(path: Path, part: Part, changes: dict[str, object], axes: Axes) -> Iterator[Config]:
    sweeps_rf = LEVEL in map(full_key, part.axes | axes)
    level = load_config(path, changes, part.settings).bench.model_level if sweeps_rf else {}
    for own in grid_points(part.axes):
        for point in grid_points(axes):
            settings = part.settings | parse_overrides(own)
            config = load_config(path, changes | level | parse_overrides(point), settings)
            yield config.model_copy(update={"name": point_name(config.name, own | point, part.axes | axes)})


def _parts(path: Path) -> list[Part]:
    entries = read_yaml(path).get(CAMPAIGN, [{}])
    if not isinstance(entries, list) or not entries or not all(isinstance(each, dict) for each in entries):
        raise InputError(f"{path}: {CAMPAIGN} must be a list of parts, such as `- task: {{dataset: iris}}`.")
    parts = []
    for number, entry in enumerate(entries, 1):
        empty_headings = {key for key in _BLOCKS if entry.get(key) is None}  # which set nothing
        settings = {key: value for key, value in entry.items() if key not in {"over", *empty_headings}}
        try:
            parts.append(Part(parse_overrides(dotted(settings)), _axes(entry.get("over") or {})))
        except InputError as error:
            text = str(error).removeprefix("--")
            raise InputError(f"{path}: {CAMPAIGN}, part {number}: {text}") from error
    return parts


def _axes(over: object) -> Axes:
    if not isinstance(over, dict):
        raise InputError("over must give keys their values, such as {encoding.repeat: [1, 2, 3]}.")
    axes: Axes = {}
    for key, values in dotted(over).items():
        if isinstance(values, list) and values:
            axes[key] = values
        elif isinstance(values, str | int | float):
            axes |= parse_axes([f"{key}={values}"], limits.SWEEP_POINTS)
        else:
            raise InputError(f"over: {key} has no values. Give a list, or FROM:TO:POINTS.")
    return axes
