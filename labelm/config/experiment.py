"""The config's own sections: the task, and how it is encoded, trained and read out."""

import math
import reprlib
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, SerializerFunctionWrapHandler, field_validator, model_serializer, model_validator

from labelm import limits
from labelm.config.bench import BenchConfig
from labelm.learning import RuleName, SplitChoice
from labelm.optics import LINES, Placement, Scale
from labelm.values import BadValueError, Column, Count, NotNegative, Number, Section, Whole

Columns = Annotated[tuple[Column, ...], Field(min_length=1)]
Tag = Annotated[str, Field(min_length=1, max_length=100, coerce_numbers_to_str=True)]
Repartitions = Annotated[Count, Field(le=limits.REPARTITIONS)]
Dataset = Literal[
    "iris", "wine", "banknote", "digits", "nlc", "mackey-glass", "narma10", "capacity", "arrays"
]
Method = Literal["paper", "random", "trained"]
OwnCode = Annotated[str, Field(strict=True, pattern=r"^.+:\w+$")]
"""A function or class of the user's, as file.py:name or module:name."""
_OF_A_RUN = ("procedure", "parameters", "encoding", "readout", "rf_level_dbm", "bench")
"""The config's keys that a layer which was recorded elsewhere has no use for."""
_SERIES_WINDOW = 10  # the past values that a built-in series gives as features, without task.window


class TaskConfig(Section):
    """The data: where the rows come from, and which columns are the features and the target."""

    dataset: Dataset | None = None
    """Leave out for a table of your own. arrays is written by `labelm.run(config, data=(x, y))`."""
    file: Path | None = None
    """Your table, or a local copy of the banknote file."""
    test_file: Path | None = None
    """The test rows of a fixed split."""
    target: Column | Columns | None = None
    """A name or a number; several for several outputs, or for classes as 0 and 1. Default: the last."""
    features: tuple[Column, ...] | None = None
    """Names or numbers. Default: the numeric columns that are not ids. Beside `hidden`, [] means none."""
    hidden: Column | Columns | None = None
    """For `labelm analyse`: the array or the columns that hold recorded nodes. 2..99 is a range."""
    group: Column | None = None
    """Rows that share this column's value stay on one side of the split, and form one series."""
    window: Annotated[Count, Field(le=limits.TABLE_COLUMNS)] | None = None
    """The features are the last so many values of each column, which may be the target's own."""
    horizon: Annotated[Whole, Field(ge=0, le=limits.TABLE_ROWS)] | None = None
    """With a window: the target lies this many rows after its last. Default: 1."""
    newest_first: bool | None = None
    """With a window: whether the first row is the newest, if no clock tells."""
    kind: Literal["classification", "regression"] | None = None
    rows: Annotated[Whole, Field(ge=10, le=limits.TABLE_ROWS)] | None = None
    """A seeded sample of the rows; with a window, the first ones; for a generated task, how many to make."""
    snr_db: Annotated[Number, Field(ge=-100, le=300)] | None = 24.0
    """For nlc; null for no noise."""
    inputs: Annotated[Count, Field(le=limits.CAPACITY_INPUTS)] | None = None
    """For capacity: how many inputs to generate. Default: 4."""
    components: Count | None = None
    """Reduce the features to this many principal components."""
    header: bool | None = None
    """Whether the table's first row holds names, if labelm cannot tell."""
    decimal: Literal[".", ","] | None = None
    """The table's decimal mark, if labelm cannot tell."""
    text_encoding: str | None = None
    """The table's encoding, if labelm cannot tell."""
    sheet: Column | None = None
    """The sheet of a workbook that has several."""
    missing: tuple[Number, ...] | None = None
    """Numbers that mark a gap, such as -999. With [], ? and NA are categories like any other."""
    match_case: bool | None = None
    """Whether labels that differ only in letter case are different, if labelm cannot tell."""
    match_punctuation: bool | None = None
    """Whether labels that differ only in punctuation, such as P-03 and P03, are different."""

    @property
    def is_capacity(self) -> bool:
        """Whether the rows are generated in order to measure the machine's capacity."""
        return self.dataset == "capacity"

    @property
    def steps_back(self) -> int:
        """The window's length, or 0 without one."""
        return self.window or (_SERIES_WINDOW if self.dataset in ("mackey-glass", "narma10") else 0)

    @property
    def steps_ahead(self) -> int:
        """How many rows after the window's last one the target lies. Without a window it is 0."""
        return min(self.steps_back, 1) if self.horizon is None else self.horizon

    @property
    def overlap(self) -> int:
        """How many rows of the series one sample shares with the next."""
        return max(self.steps_back + self.steps_ahead - 1, 0)

    @property
    def target_columns(self) -> tuple[Column, ...]:
        """The columns that `target` names, as a tuple however many they are."""
        if isinstance(self.target, tuple):
            return self.target
        return (self.target,) if self.target else ()

    @property
    def node_columns(self) -> tuple[Column, ...]:
        """The arrays, columns or ranges that `hidden` names, as a tuple however many they are."""
        if isinstance(self.hidden, tuple):
            return self.hidden
        return (self.hidden,) if self.hidden else ()

    @property
    def feature_columns(self) -> tuple[Column, ...]:
        """The columns that `features` names. NARMA10 is to be told from its input alone."""
        if self.features:
            return self.features
        return ("u",) if self.dataset == "narma10" else ()

    @field_validator("missing", mode="before")
    @classmethod
    def _one_code_needs_no_list(cls, codes: object) -> object:
        return [codes] if isinstance(codes, int | float) else codes

    @model_validator(mode="after")
    def _keys_fit_the_source(self) -> Self:
        if self.dataset is None and self.file is None:
            raise BadValueError("dataset", "is missing. Give one, such as iris or nlc, or a task.file.")
        unused = {
            "file": self.dataset not in (None, "banknote"),
            "test_file": self.dataset is not None,
            "hidden": self.dataset not in (None, "arrays"),
            "window": self.dataset == "nlc",
            "group": self.dataset in ("nlc", "mackey-glass", "narma10"),
        }
        if self.is_capacity:
            unused |= dict.fromkeys(("target", "features", "kind", "window", "group"), True)
        for key in unused:
            if unused[key] and getattr(self, key) is not None:
                raise BadValueError(key, f"is not used with dataset: {self.dataset}. Remove one of the two.")
        if self.features == () and not self.hidden:
            raise BadValueError("features", "is empty; it must be a list of at least 1.")
        if self.inputs is not None and not self.is_capacity:
            raise BadValueError("inputs", "is for dataset: capacity alone. Remove it.")
        fewest, most = limits.CAPACITY_ROWS
        if self.is_capacity and not fewest <= (self.rows or fewest) <= most:
            raise BadValueError("rows", f"is {self.rows}. For capacity, give {fewest} to {most:,}.")
        if self.horizon is not None and not self.steps_back:
            raise BadValueError("horizon", "needs a task.window: how many past values to use. Add it.")
        if self.newest_first is not None and not self.window:
            raise BadValueError("newest_first", "is for a series, and needs a task.window. Add it.")
        if self.test_file is not None and self.test_file == self.file:
            raise BadValueError("test_file", "is task.file itself. Name other rows, or remove it.")
        return self


class EncodingConfig(Section):
    """How a row's features become the input filter's setting."""

    method: Method | OwnCode = "paper"
    """paper gives each feature its own lines. random and trained are masks. Or your own, as file.py:name."""
    masks: Annotated[Count, Field(le=limits.MASKS)] = 1
    """Each mask gives a further set of nodes, and takes as many readings again."""
    repeat: Annotated[Count, Field(le=30)] = 1
    """The paper's d: how many lines carry each feature."""
    scale: Scale = "power"
    """What is linear in the feature: the transmitted power, the attenuation in dB, or the field."""
    placement: Placement = "central"
    may_move: bool = True
    """Whether the features go to the strongest lines, if the bench shows one to be lost in the noise."""
    order: Columns | None = None
    """The features from the lowest line to the highest: names, or positions among the features."""

    @model_validator(mode="after")
    def _masks_need_a_method(self) -> Self:
        if self.masks > 1 and self.method == "paper":
            raise BadValueError(
                "masks", f"is {self.masks}, but the paper's encoding has none. Set method: random or trained."
            )
        return self


class TrainingConfig(Section):
    """How the rows are split, and how the output weights are found."""

    rule: RuleName | OwnCode = "ridge"
    """Or your own, as file.py:name: a class or function that makes a scikit-learn estimator."""
    ridge: Literal["auto"] | NotNegative = "auto"
    """λ, or auto to choose it on the training rows."""
    split: SplitChoice = "auto"
    """auto follows groups, a clock, windows and copies. It asks if rows only look dependent."""
    class_weights: Literal["none", "balanced"] = "none"
    """balanced makes each class weigh the same in training, however few its rows."""
    train_fraction: Annotated[Number, Field(gt=0, lt=1)] = 0.7
    repartitions: Repartitions = 100
    """With an encoding that learns the default is 1, since each needs readings of its own."""
    acquire: Literal["all", "probe"] = "all"
    """probe measures a few training rows and computes the others."""
    tuned_on: str | None = None
    """Written by `labelm tune`: a fingerprint of the rows that its search saw."""

    @property
    def fixed_ridge(self) -> float | None:
        """λ, or None if it is to be chosen on the training rows."""
        return None if self.ridge == "auto" else self.ridge

    @model_validator(mode="after")
    def _ridge_needs_a_built_in_rule(self) -> Self:
        if self.fixed_ridge is not None and self.rule not in get_args(RuleName):
            raise BadValueError(
                "ridge",
                f"is {self.ridge:g}, but training.rule is your own, {self.rule}, which never gets it. "
                "Set the penalty in your estimator, and training.ridge to auto.",
            )
        return self


class ReadoutConfig(Section):
    """Which nodes are read, and whether they are weighted in the computer or in light."""

    modes: Annotated[tuple[Literal["digital", "optical"], ...], Field(min_length=1)] = ("digital", "optical")
    nodes: Annotated[Whole, Field(ge=2, le=len(LINES) - 2)] | Literal["all"] = 31
    """Read this many lines, the most informative ones, or all that are lit."""
    optical_repartitions: Repartitions = 1
    """How many of the repartitions are also read out in light."""
    settles: Count | None = None
    """With trained masks: the most settles in light, for each row and mask. The last step is then digital."""

    @property
    def node_count(self) -> int | None:
        """How many nodes are read, or None for all that are lit."""
        return None if self.nodes == "all" else self.nodes

    @field_validator("modes", mode="before")
    @classmethod
    def _one_mode_needs_no_list(cls, modes: object) -> object:
        return [mode.strip() for mode in modes.split(",")] if isinstance(modes, str) else modes


class Config(Section):
    """Everything that one run needs to know."""

    name: Annotated[str, Field(min_length=1, max_length=200, coerce_numbers_to_str=True)] = "run"
    """Default: the config file's name."""
    notes: Annotated[str, Field(max_length=10_000, coerce_numbers_to_str=True)] = ""
    """Free text, which `labelm list` searches."""
    tags: Annotated[tuple[Tag, ...], Field(max_length=100)] = ()
    """Words to find the session by."""
    seed: Annotated[Whole, Field(ge=0, lt=2**63)] = 0
    procedure: str | None = None
    """Your own, as file.py:function, in place of the experiment. It needs no task."""
    parameters: dict[str, Any] = Field(default_factory=dict)
    """The procedure's keyword arguments: numbers, texts, true, false, null, or lists of those."""
    task: TaskConfig = TaskConfig.model_construct()
    encoding: EncodingConfig = EncodingConfig()
    training: TrainingConfig = TrainingConfig()
    readout: ReadoutConfig = ReadoutConfig()
    rf_level_dbm: Number | None = None
    """Written by `labelm tune`. Takes the place of rf.power_dbm, whichever bench file is named."""
    bench: BenchConfig = BenchConfig()
    """The bench block, or a file that holds it. Default: the paper's bench, simulated."""

    @field_validator("notes", mode="before")
    @classmethod
    def _notes_may_be_empty(cls, notes: object) -> object:
        return "" if notes is None else notes

    @field_validator("tags", mode="before")
    @classmethod
    def _tags_need_no_list(cls, tags: object) -> object:
        if isinstance(tags, str | int | float):
            return [tag.strip() for tag in str(tags).split(",") if tag.strip()]
        return () if tags is None else tags

    @model_validator(mode="after")
    def _parameters_can_be_passed_and_stored(self) -> Self:
        if self.parameters and not self.procedure:
            raise BadValueError("parameters", "are a procedure's arguments, but there is no `procedure`.")
        for name, value in self.parameters.items():
            if not name.isidentifier():
                raise BadValueError(f"parameters.{name}", "is no name that a Python argument can have.")
            if not _is_plain(value):
                mend = "Give a finite number, a text, true, false, null, or a list of those."
                raise BadValueError(f"parameters.{name}", f"is {reprlib.repr(value)}. {mend}")
        return self

    @model_validator(mode="before")
    @classmethod
    def _only_a_procedure_needs_no_task(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        if not data.get("procedure"):
            if "task" not in data:
                raise BadValueError("task", "is missing. Give it a dataset or a file.")
            return data
        task = data.get("task")
        # A stored task has every key of its day, which may be fewer than today's.
        defaults = TaskConfig.model_construct().model_dump()
        has_only_defaults = isinstance(task, dict) and bool(task) and task.items() <= defaults.items()
        if task is None or has_only_defaults:
            return {key: value for key, value in data.items() if key != "task"}
        return data

    @model_validator(mode="after")
    def _capacity_has_its_own_training(self) -> Self:
        if not self.task.is_capacity or self.procedure:
            return self
        why = "capacity reads every row, trains a linear readout on one half, and tests it digitally"
        for key, field in TrainingConfig.model_fields.items():
            if key != "repartitions" and getattr(self.training, key) != field.default:
                raise BadValueError(f"training.{key}", f"is not used, since {why}. Remove it.")
        if "digital" not in self.readout.modes:
            raise BadValueError("readout.modes", f"lacks digital, but {why}. Remove it.")
        return self

    @model_validator(mode="after")
    def _few_settles_need_trained_filters(self) -> Self:
        if self.readout.settles and self.encoding.method != "trained":
            why = "so few readout filters must be trained together with a mask"
            raise BadValueError("readout.settles", f"needs encoding.method: trained, since {why}.")
        if self.readout.settles and not self.bench.has_photodiodes:
            why = "this bench has no photodiodes, and so no optical readout"
            raise BadValueError("readout.settles", f"is not used, since {why}. Remove it.")
        return self

    @model_validator(mode="after")
    def _recorded_nodes_have_no_bench(self) -> Self:
        if not self.recorded_elsewhere:
            return self
        usual = Config.model_construct()
        is_given = {key: getattr(self, key) != getattr(usual, key) for key in _OF_A_RUN}
        is_given["readout"] &= self.readout != ReadoutConfig(modes=("digital",))  # which is what happens
        is_given["task.components"] = self.task.components is not None
        is_given["training.acquire"] = self.training.acquire != usual.training.acquire
        for key in is_given:
            if is_given[key]:
                why = "task.hidden names nodes that were recorded elsewhere, for `labelm analyse`"
                raise BadValueError(key, f"is not used, since {why}. Remove one of the two.")
        return self

    @model_serializer(mode="wrap")
    def _without_a_bench_that_it_never_had(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        left_out = _OF_A_RUN if self.recorded_elsewhere else ()
        return {key: value for key, value in dump(self).items() if key not in left_out}

    @property
    def recorded_elsewhere(self) -> bool:
        """Whether the nodes come with the task's rows, so that there is no bench."""
        return bool(self.task.hidden)

    @property
    def has_task(self) -> bool:
        """Whether the config names any data. A procedure of the user's may do without."""
        return bool(self.task.dataset or self.task.file)

    @property
    def optical_repartitions(self) -> int:
        """How many repartitions are read out in light."""
        return self.readout.optical_repartitions if "optical" in self.readout.modes else 0


def _is_plain(value: object) -> bool:
    """Returns whether a session can store the value, and give it back the same."""
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    if isinstance(value, float):
        return math.isfinite(value)
    return value is None or isinstance(value, int | str)
