"""What a session has found, as frozen values. docs/outputs.md gives the meaning of each field.

JSON is made only for a file, a terminal or a page. It has the fields that were given, and no others.
"""

import json
import os
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from labelm.errors import Stop

Interval = tuple[float, float]
"""The ends of a 95 % confidence interval."""


class Record(BaseModel):
    """A frozen value. A stored field that it does not know is kept."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)

    def __or__(self, other: "Record") -> Self:
        """Returns a copy with the fields that `other` was given."""
        return self.changed(**{name: value for name, value in other if name in other.model_fields_set})

    def changed(self, **fields: object) -> Self:
        """Returns a copy with these fields."""
        return self.model_copy(update=fields)

    def as_json(self) -> dict[str, Any]:
        """Returns the fields that were given, as plain values."""
        # pydantic's own JSON refuses a file name that is no Unicode.
        return dict(json.loads(json.dumps(self.model_dump(exclude_unset=True), default=os.fspath)))


class OutputResult(Record):
    """The score of one among several targets."""

    mean: float
    std: float
    interval: Interval


class Versus(Record):
    """A score less a baseline's, on the same rows."""

    difference: float
    interval: Interval
    verdict: str = ""
    """Given with the best linear rule."""
    is_new: bool = True
    """Given with the control without mixing. It is false if that only repeats another baseline."""

    def lead(self, metric: str) -> int:
        """Returns 1 if the whole interval lies on the good side of 0, −1 if on the bad side, or else 0."""
        low, high = self.interval
        side = (low > 0) - (high < 0)
        return side if metric == "accuracy" else -side


class Result(Record):
    """One readout's score, with what it rests on. The best point of a scan has only its mean.

    `test_rows` counts each row once, however often it was tested. `independent_rows` is what those are worth,
    and `interval` rests on it: neither repartitions nor copies narrow it as new rows would.
    `errors` counts the wrong ones among all `predictions`; a regression has none.
    """

    metric: Literal["accuracy", "symbol_error_rate", "nrmse", "capacity"]
    mean: float
    std: float = 0.0
    repartitions: int = 1
    test_rows: int = 0
    independent_rows: int | None = None
    interval: Interval
    predictions: int = 0
    errors: int | None = None
    balanced_accuracy: float | None = None
    """For classes: the mean, over those that were tested, of the share of their rows that were right."""
    balanced_interval: Interval | None = None
    chance: float | None = None
    """The balanced accuracy of any rule that ignores the features."""
    outputs: dict[str, OutputResult] = {}
    same_rows: dict[str, float] = {}
    same_rows_intervals: dict[str, Interval] = {}
    """Each baseline's own interval, where that is known."""
    baseline_rows: dict[str, int] = {}
    versus_linear: Versus | None = None
    versus_no_mixing: Versus | None = None

    @property
    def rivals(self) -> dict[str, float]:
        """The scores on the same rows, without `no_mixing` where that only repeats another."""
        is_repeat = self.versus_no_mixing is not None and not self.versus_no_mixing.is_new
        return {name: score for name, score in self.same_rows.items() if name != "no_mixing" or not is_repeat}


class CapacityResult(Record):
    """A hidden layer's capacity. A model has no noise, and so no `consistency`."""

    total: float
    by_degree: tuple[float, ...]
    components: int
    targets: int
    targets_counted: int
    repeated_rows: int = 0
    consistency: float | None = None
    nodes: int


class MaskSizes(Record):
    """The size of a machine with masks. A user's own encoding does not tell its `digital_parameters`."""

    method: str
    masks: int
    mask_lines: tuple[int, ...] = ()
    hidden_units: int
    digital_parameters: int | None = None
    output_weights: int
    readout_settles: int | None = None
    """This and the next two are given if `readout.settles` makes the last step in light digital."""
    readout_readings: int | None = None
    readout_digital_parameters: int | None = None


class Settle(Record):
    """The wait that a filter was found to need, and that of the new bench file."""

    needed_ms: float
    proposed_ms: int


class Calibrated(Record):
    """What a calibration has measured."""

    laser_thz: float
    model: dict[str, Any]
    """The measured keys of the new bench file's `model`. It lacks what the readings do not support."""
    uncertainty: dict[str, float]
    misfit: float
    good_for: tuple[str, ...] | None = None
    """None for an older release's, whose `misfit` still counts the noise."""
    effects: tuple[str, ...] = ()
    line_power: dict[str, float] = {}
    """What each line of the comb read, by its number, as a share of the full comb."""
    readings_a_settle: int = 1
    settle: dict[str, Settle]
    settle_time_settles: int


class Findings(Record):
    """What a procedure has found. Each kind of procedure gives only some of the fields."""

    results: dict[str, Result] = {}
    capacity: CapacityResult | None = None
    calibrated: Calibrated | None = None
    findings: tuple[str, ...] = ()
    refusal: str | None = None
    """Why a calibration writes no bench file."""
    returned: Any = None
    sizes: MaskSizes | None = None
    computed_rows: int | None = None
    retrainings: int = 0
    anchor_miss: float | None = None
    trained_in: str | None = None
    results_predate_damage: bool = False
    """The results were stored before steps of the file were damaged, and rest on those too."""
    outside_range: int = 0
    baselines: dict[str, float] = {}
    comb_drift_db: float | None = None
    drift: dict[str, float] = {}
    trim_db: float = 0.0
    notes: tuple[str, ...] = ()

    @property
    def scores(self) -> dict[str, Result]:
        """The results, and any capacity as one that has no interval."""
        if self.capacity is None:
            return self.results
        total = self.capacity.total
        return self.results | {"capacity": Result(metric="capacity", mean=total, interval=(total, total))}


class OlderRelease(Findings):
    """The figures that an older release had stored, where a replay finds other ones."""

    version: str | None
    has_checksums: bool


_GROUPS: dict[str, type[Record]] = {"sizes": MaskSizes, "calibrated": Calibrated}
"""The fields of a summary whose own fields stand at the top of its JSON."""


class Summary(Findings):
    """What `--json` prints for a session."""

    session: Path
    name: str
    kind: str
    simulated: bool
    recorded_elsewhere: bool = False
    recorded_nodes: int = 0
    complete: bool
    safe: bool = True
    state: str = ""
    """Given where a file is opened, and not at the end of a sitting."""
    error: str | None = None
    stopped_by: Stop | None = None
    """Why the last sitting ended early. A run that was killed could not say."""
    rows: int | None = None
    features: tuple[str, ...] = ()
    split: str | None = None
    settles: int
    bench_seconds: float
    events: dict[str, int]
    analysed_by: str | None = None
    reproduced: bool | None = None
    differences: tuple[str, ...] | None = None
    older_release: OlderRelease | None = None
    settings: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _grouped(cls, given: dict[str, Any]) -> dict[str, Any]:
        fields = dict(given)
        for name, group in _GROUPS.items():
            inner = {key: fields.pop(key) for key in group.model_fields if key in fields}
            if inner:
                fields[name] = inner
        return fields

    def as_json(self) -> dict[str, Any]:
        """Returns what `--json` prints."""
        fields = super().as_json()
        for name in _GROUPS:
            fields |= fields.pop(name, None) or {}
        return {key: fields[key] for key in ("session", "name", "kind")} | fields

    def as_stored(self) -> str:
        """Returns the text for the session's file. Its path is the lab's own affair, and is left out."""
        fields = self.as_json()
        del fields["session"]
        return json.dumps(fields, allow_nan=False)
