"""Where everything lies in a session file, and its type. No other module spells a path.

A record is stored as a group with a dataset for each field. upgrade.py gives older files a new field.
The records of other packages are stored under the names in `_STORED_NAMES`, so that those can rename theirs.
docs/session-format.md describes the file for those who read it with h5py.
"""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Generic, TypeVar

import numpy as np

from labelm.arrays import Bools, Floats, Ints
from labelm.learning import Goal, Readout, Repartitions, Scaling, Split
from labelm.learning.capacity import Capacities
from labelm.learning.dependence import Dependence
from labelm.learning.factors import Factors
from labelm.machine import Encoder
from labelm.machine.encoding import Inputs
from labelm.machine.mask_encodings import MaskEncoder, TrainedMaskEncoder
from labelm.machine.own_encoding import OwnEncoder
from labelm.machine.paper_encoding import PaperEncoder
from labelm.optics import Filters, Masks, NodeTransfer
from labelm.optics.noise import Noise
from labelm.tasks import Task

FORMAT_VERSION = 4
Stored = TypeVar("Stored")


@dataclass(frozen=True)
class Slot(Generic[Stored]):
    """A place in the file, with the type of its value.

    `path` names a dataset or a group, or after an @ an attribute.
    """

    path: str
    kind: type[Any]

    def of(self, *names: object) -> "Slot[Stored]":
        """Returns the slot with these names in place of each {} in its path."""
        return replace(self, path=self.path.format(*names))


def _no_rows() -> Ints:
    return np.empty(0, np.int64)


@dataclass(frozen=True)
class Sitting:
    """The bench and the instruments of one run or resume."""

    bench: str
    """YAML."""
    instruments: str
    """JSON: identities and settings."""
    first_step: int
    bench_file: str | None = None
    """Where `bench` was read."""


@dataclass(frozen=True)
class SourceFile:
    """A whole file of the user's own code."""

    name: str
    """As file.py:name or module:name. An imported file has its path."""
    text: str
    path: str = ""
    """From the folder that imports start in. It is empty if the text is only a cell or a function."""
    is_exact: bool = False
    """Whether labelm compiled this very text, and kept what it imported."""


Code = dict[str, SourceFile]
"""The key is the config's, such as `procedure`. That of an imported file has one of these two starts."""
IMPORT = "import."
DRIVERS_IMPORT = "bench.import."


@dataclass(frozen=True, eq=False)
class Steps:
    """How many steps the procedure will make of each name, as far as the plan can tell."""

    names: tuple[str, ...]
    counts: Ints
    settle_s: Floats | None = None
    """The plan's price for a settle of each."""
    swept: Floats | None = None
    """The share of each one's settles that the analyser reads."""


@dataclass(frozen=True, eq=False)
class Sentinel:
    """The steps of a reference that feel drift."""

    input_filter: Filters
    readout_filter: Filters


@dataclass(frozen=True, eq=False)
class Baseline:
    """The state of the bench that drift is counted from, and that a run holds."""

    shares: Floats
    """What the sentinel read: its steps × two photodiodes."""
    parameters: str | None = None
    """JSON: the optical model, as fitted to the bench then. None for the config's."""
    corrects: bool = True
    """Whether readings may be corrected for drift by that model."""


@dataclass(frozen=True, eq=False)
class Design:
    """What is settled of the config's machine before any row is read."""

    scaling: Scaling
    lines: Ints
    """Features × the lines that each acts on."""
    nodes: Ints
    probes: Ints
    """With `acquire: probe`, the training rows to measure first."""
    nodes_read: Ints = field(default_factory=_no_rows)
    """In a replay on fewer `nodes` or masks, all the nodes that the log holds."""
    dark_nodes: Ints = field(default_factory=_no_rows)
    """The nodes that were planned, but found dark by the calibration or when the bench was opened."""
    has_moved_features: bool = False
    """Whether the features went to the strongest lines, since one was lost in the noise on its own."""

    @property
    def nodes_on_the_bench(self) -> Ints:
        """The lines that the notches read."""
        return self.nodes_read if len(self.nodes_read) else self.nodes


@dataclass(frozen=True)
class ProbeVerdict:
    """Whether the fit to the probes may stand in for the other training rows."""

    error: float
    """The scatter of the probes about their fit, as a relative norm."""
    accepted: bool
    is_final: bool
    """If not, more rows are measured, and the fit is judged again."""


@dataclass(frozen=True)
class ModelCheck:
    """How well the model foretold the bench's readings of some random fields."""

    error: float
    """On patterns with phase that it was not fitted to, as a relative norm."""
    tolerance: float
    parameters: str
    """JSON: the optical model that was checked, at the baseline."""
    is_fitted: bool

    @property
    def accepted(self) -> bool:
        """Whether the model may stand in for training rows."""
        return bool(self.error <= self.tolerance)


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """All that is needed to train again. Rows are held as their encoder's inputs."""

    inputs: Inputs
    target: Floats
    hidden: Floats
    """As the bench gives it at `drift`."""
    drift: Floats
    together: Ints | None = None
    """As `Split.together`."""
    variance: Floats | None = None
    """For each node, that of a reading about these rows. None if they were measured, and hold their noise."""


@dataclass(frozen=True, eq=False)
class OpticalWeights:
    """Weights that are fit for a real filter, and the training rows needed to put them on one.

    The first axis is the repartition, except in `bright` and `drift`.
    """

    weights: Floats
    """× nodes × outputs."""
    intercept: Floats
    anchors: Inputs
    """× outputs × anchors × inputs: the rows on which the three constants are fitted."""
    anchor_outputs: Floats
    """× outputs × anchors: what the weights give for those rows."""
    bright: Inputs
    """Notch filters × inputs: the rows on which the filter's line losses are measured."""
    trained_with: str
    drift: Floats
    """The state of the bench that they were trained for."""
    ridge: Floats
    """Their λ, as far as it is known."""
    factors: Factors | None = None
    """With `readout.settles`. `anchors` then has rows for each filter, and `anchor_outputs` for each sum."""


@dataclass(frozen=True, eq=False)
class WeightFilters:
    """Repartitions × filters × lines. Each output has a filter for each mask."""

    attenuation_db: Floats
    port: Ints


@dataclass(frozen=True, eq=False)
class Retraining:
    """Weights for one repartition, made when the bench had moved away from the ones before."""

    weights: OpticalWeights
    filters: WeightFilters
    drift: Floats
    measured: Ints = field(default_factory=_no_rows)
    """The training rows that were measured again for it."""


@dataclass(frozen=True, eq=False)
class Trained:
    """The fields of `Readout`, for each repartition."""

    weights: Floats
    intercept: Floats
    ridge: Floats
    rule: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Tested:
    """What one readout, or one named score, gave for the test rows."""

    predicted: Floats
    """Repartitions × rows, NaN where a row was not tested. For a prediction, only rows."""
    outputs: Floats
    """Rows × outputs, of the first repartition."""
    score: Floats | None = None


@dataclass(frozen=True)
class Edge:
    """Where a calibration found the laser on a filter, and how wide the filter's edge is."""

    laser_ghz: float
    """On this filter's own frequency scale."""
    width_ghz: float
    laser_error_ghz: float


@dataclass(frozen=True, eq=False)
class FitCurves:
    """A calibration's two spectra by line, as measured and as fitted."""

    line: Ints
    comb_measured: Floats
    comb_fitted: Floats
    hidden_measured: Floats
    hidden_fitted: Floats


@dataclass(frozen=True, eq=False)
class Settling:
    """How long a filter takes to settle, as a calibration measured it."""

    needed_s: float
    """The shortest wait that was tried and gave the settled reading."""
    proposed_s: float
    """That with a margin, confirmed several times. The evidence is `error` against `wait_s`."""
    tolerance: float
    wait_s: Floats
    error: Floats


def _same(*names: str) -> dict[str, str]:
    return {name: name for name in names}


_STORED_NAMES: dict[type, dict[str, str]] = {
    Capacities: _same("degrees", "capacity", "variance", "noise_variance", "repeated_rows"),
    Dependence: _same("groups", "series"),
    Factors: _same("filters", "offsets", "matrix", "intercept"),
    Filters: _same("attenuation_db", "port", "phase_rad", "shift_ghz", "window_ghz"),
    Goal: _same("kind", "classes", "spread", "balanced", "test_spread"),
    MaskEncoder: _same("scaling", "learnt_from", "masks"),
    Masks: _same("lines", "phase_rad", "amplitude", "opening"),
    NodeTransfer: _same("transfer", "rest", "attenuation_error"),
    Noise: _same("relative", "floor", "upload", "resolution", "readings"),
    OwnEncoder: _same("scaling", "learnt_from", "learnt") | {"table": "fields"},
    PaperEncoder: _same("scaling", "learnt_from", "lines", "scale"),
    Readout: _same("weights", "intercept", "rule", "ridge", "factors"),
    Repartitions: _same("is_training", "split"),
    Scaling: _same("low", "high", "projection", "clips"),
    Split: _same("kind", "dependence", "is_test", "unused", "notes"),
    Task: _same("source", "kind", "features", "feature_names", "target", "target_name", "classes", "notes")
    | _same("groups", "is_test", "last_value", "overlap", "output_names")
    | _same("clock", "named_groups", "possible_groups", "nodes", "node_names"),
    TrainedMaskEncoder: _same("scaling", "learnt_from", "masks", "readout") | {"transfer": "mixing"},
    TrainingRows: _same("target", "hidden", "drift", "together", "variance") | {"inputs": "scaled"},
}
"""For each class, the name in the file of each of its fields."""


def stored_names(record: Any) -> dict[str, str]:
    """Returns the name in the file of each field of this class. Refuses a field that has been given none."""
    names = [each.name for each in fields(record)]
    stored = _STORED_NAMES.get(record, _same(*names) if record.__module__ == __name__ else {})
    if set(stored) != set(names):
        raise NotImplementedError(f"{record.__name__} has the fields {names}. List them in _STORED_NAMES.")
    return stored


def encoder(kind: type[Encoder], repartition: int) -> Slot[Encoder]:
    """Returns the slot of a repartition's encoder."""
    group = "masking" if issubclass(kind, MaskEncoder) else "encoder"
    return Slot(f"decisions/{group}/{repartition}", kind)


VERSION = Slot[int]("@format_version", int)
KIND = Slot[str]("@kind", str)
SIMULATED = Slot[bool]("@simulated", bool)
ON_TWINS = Slot[bool]("@on_twins", bool)
CREATED = Slot[str]("@created", str)
REPLAY_OF = Slot[str]("@replay_of", str)
TRAINED_IN = Slot[str]("@trained_in", str)
BENCH_FILE = Slot[str]("@bench_file", str)
CHECKSUMS = Slot[str]("checksums", str)
STATE = Slot[Any]("state", np.ndarray)
STOPPED_BY = Slot[Any]("stopped_by", np.ndarray)
CONFIG = Slot[str]("config", str)
PROCEDURE_SOURCE = Slot[str]("procedure", str)
SOFTWARE = Slot[dict[str, str]]("software", dict)
SAFETY = Slot[str]("safety", str)
SITTINGS = Slot[dict[str, Any]]("sittings", dict)
SITTING = Slot[Sitting]("sittings/{}", Sitting)
CODE = Slot[Code]("sittings/{}/code", dict)
CODE_OF_TRAINING = Slot[Code]("training/code", dict)
REPLAYS = Slot[dict[str, Any]]("replays", dict)
CODE_OF_REPLAY = Slot[Code]("replays/{}/code", dict)

LOG_COUNT = Slot[Ints]("log/count", np.ndarray)
LOG_TABLES = tuple(Slot[Any](f"log/{name}", np.ndarray) for name in ("steps", "filters", "events"))
SWEEPS = Slot[Any]("log/sweeps", np.ndarray)
LOG_LINES = Slot[Ints]("log/line", np.ndarray)
READING_UNIT = Slot[str]("log/steps@reading_unit", str)
EXPECTED_STEPS = Slot[Ints]("log/planned_steps", np.ndarray)
ACTIVITY = Slot[Any]("log/activity", np.ndarray)
PLANNED_STEPS = Slot[Steps]("log/plan", Steps)

TASK = Slot[Task]("data", Task)
TARGET = Slot[Floats]("data/target", np.ndarray)
CLASS_INDEX = Slot[Floats]("data/class_index", np.ndarray)
ROW_NUMBERS = Slot[Ints]("data/row_number", np.ndarray)
HIDDEN = Slot[Floats]("hidden/power", np.ndarray)
HIDDEN_LINES = Slot[Ints]("hidden/line", np.ndarray)
HIDDEN_MASKS = Slot[Ints]("hidden/mask", np.ndarray)

OWN_DECISIONS = Slot[dict[str, Any]]("decisions/own", dict)
DECISION = Slot[Any]("decisions/own/{}", object)
SENTINEL = Slot[Sentinel]("decisions/sentinel", Sentinel)
NOISE = Slot[Noise]("decisions/noise/{}", Noise)
ANALYSER_NOISE = Slot[Noise]("decisions/analyser_noise/{}", Noise)
BASELINE = Slot[Baseline]("decisions/baseline", Baseline)
DESIGN = Slot[Design]("decisions/design", Design)
REPARTITIONS = Slot[Repartitions]("decisions/design", Repartitions)
ORDER = Slot[Ints]("decisions/design/order", np.ndarray)
PROBES = Slot[ProbeVerdict]("decisions/probes{}", ProbeVerdict)
PATTERNS = Slot[Masks]("decisions/patterns", Masks)
MODEL_CHECK = Slot[ModelCheck]("decisions/model_check/{}", ModelCheck)
OPTICAL_WEIGHTS_OF = Slot[OpticalWeights]("decisions/optical_weights{}", OpticalWeights)
WEIGHT_FILTERS_OF = Slot[WeightFilters]("decisions/weight_filters{}", WeightFilters)
OPTICAL_WEIGHTS = OPTICAL_WEIGHTS_OF.of("")
WEIGHT_FILTERS = WEIGHT_FILTERS_OF.of("")
RETRAININGS = Slot[dict[str, Any]]("decisions/retraining", dict)
RETRAINING = Slot[Retraining]("decisions/retraining/{}", Retraining)
GOAL = Slot[Goal]("decisions/goal", Goal)
READOUT = Slot[Readout]("decisions/readout", Readout)
TRAINING_ROWS = Slot[TrainingRows]("decisions/training_rows", TrainingRows)
USUAL_MISS = Slot[float]("decisions/usual_miss/{}", float)
EDGE = Slot[Edge]("decisions/edges/{}", Edge)

RESULTS = Slot[dict[str, Any]]("results", dict)
SUMMARY = Slot[str]("results/summary", str)
ARRAYS = Slot[dict[str, Any]]("results/arrays", dict)
ARRAY = Slot[Any]("results/arrays/{}", np.ndarray)
TRAINED = Slot[Trained]("results/trained", Trained)
RULE_WITHOUT_WEIGHTS = Slot[str]("results/rule", str)
TESTED = Slot[Tested]("results/{}", Tested)
RIVAL_SCORE = Slot[Floats]("results/{}/{}_score", np.ndarray)
CONSTANTS = Slot[Floats]("results/constants", np.ndarray)
FOR_LIGHT = Slot[OpticalWeights]("results/for_light", OpticalWeights)
OUTSIDE_RANGE = Slot[Bools]("results/outside_range", np.ndarray)
CAPACITIES = Slot[Capacities]("results/capacity", Capacities)
FIT = Slot[FitCurves]("results/fit", FitCurves)
SETTLING = Slot[Settling]("results/settle/{}", Settling)

NAMES_IN_RESULTS = {
    slot.path.split("/")[1]
    for slot in (
        SUMMARY,
        ARRAYS,
        TRAINED,
        RULE_WITHOUT_WEIGHTS,
        CONSTANTS,
        FOR_LIGHT,
        OUTSIDE_RANGE,
        CAPACITIES,
        FIT,
        SETTLING,
    )
}
"""No score can have one of these names."""
UNITS = {"data/features": "as in the table", HIDDEN.path: "fraction of the open-filter reading"}
IN_PLACE = {
    slot.path
    for slot in (STATE, STOPPED_BY, LOG_COUNT, *LOG_TABLES, SWEEPS, EXPECTED_STEPS, ACTIVITY, HIDDEN)
}
"""These change without the file being written anew. The log's rows have checksums of their own."""
DERIVED = (f"{RESULTS.path}/", HIDDEN.path)
"""What follows from the log, so that damage to it loses nothing."""
