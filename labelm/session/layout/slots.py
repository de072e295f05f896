"""Each place in a session file, with the type of its value. No other package spells a path."""

from dataclasses import dataclass, fields, replace
from typing import Any, Generic, TypeVar

import numpy as np

from labelm.arrays import Bools, Floats, Ints
from labelm.learning import Goal, Readout, Repartitions
from labelm.learning.capacity import Capacities
from labelm.machine import Encoder
from labelm.machine.mask_encodings import MaskEncoder, TrainedMaskEncoder
from labelm.machine.own_encoding import OwnEncoder
from labelm.optics import Masks
from labelm.optics.noise import Noise
from labelm.session.layout import values
from labelm.tasks import Task

FORMAT_VERSION = 4
Stored = TypeVar("Stored")


@dataclass(frozen=True)
class Slot(Generic[Stored]):
    """A place in the file, with the type of its value.

    `path` names a dataset or a group, or after an @ an attribute.
    """

    path: str
    kind: Any

    def of(self, *names: object) -> "Slot[Stored]":
        """Returns the slot with these names in place of each {} in its path."""
        return replace(self, path=self.path.format(*names))


_RENAMED = {
    (OwnEncoder, "table"): "fields",
    (TrainedMaskEncoder, "transfer"): "mixing",
    (values.TrainingRows, "inputs"): "scaled",
}


def stored_names(record: Any) -> dict[str, str]:
    """Returns the name in the file of each field of this class. Most keep their own."""
    renamed = {name: stored for (kind, name), stored in _RENAMED.items() if issubclass(record, kind)}
    return {each.name: each.name for each in fields(record)} | renamed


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
SITTING = Slot[values.Sitting]("sittings/{}", values.Sitting)
CODE = Slot[values.Code]("sittings/{}/code", values.Code)
CODE_OF_TRAINING = Slot[values.Code]("training/code", values.Code)
REPLAYS = Slot[dict[str, Any]]("replays", dict)
CODE_OF_REPLAY = Slot[values.Code]("replays/{}/code", values.Code)

LOG_COUNT = Slot[Ints]("log/count", np.ndarray)
LOG_TABLES = tuple(Slot[Any](f"log/{name}", np.ndarray) for name in ("steps", "filters", "events"))
SWEEPS = Slot[Any]("log/sweeps", np.ndarray)
LOG_LINES = Slot[Ints]("log/line", np.ndarray)
READING_UNIT = Slot[str]("log/steps@reading_unit", str)
EXPECTED_STEPS = Slot[Ints]("log/planned_steps", np.ndarray)
ACTIVITY = Slot[Any]("log/activity", np.ndarray)
PLANNED_STEPS = Slot[values.Steps]("log/plan", values.Steps)

TASK = Slot[Task]("data", Task)
TARGET = Slot[Floats]("data/target", np.ndarray)
CLASS_INDEX = Slot[Floats]("data/class_index", np.ndarray)
ROW_NUMBERS = Slot[Ints]("data/row_number", np.ndarray)
HIDDEN = Slot[Floats]("hidden/power", np.ndarray)
HIDDEN_LINES = Slot[Ints]("hidden/line", np.ndarray)
HIDDEN_MASKS = Slot[Ints]("hidden/mask", np.ndarray)

OWN_DECISIONS = Slot[dict[str, Any]]("decisions/own", dict)
DECISION = Slot[Any]("decisions/own/{}", object)
SENTINEL = Slot[values.Sentinel]("decisions/sentinel", values.Sentinel)
NOISE = Slot[Noise]("decisions/noise/{}", Noise)
ANALYSER_NOISE = Slot[Noise]("decisions/analyser_noise/{}", Noise)
BASELINE = Slot[values.Baseline]("decisions/baseline", values.Baseline)
DESIGN = Slot[values.Design]("decisions/design", values.Design)
REPARTITIONS = Slot[Repartitions]("decisions/design", Repartitions)
ORDER = Slot[Ints]("decisions/design/order", np.ndarray)
PROBES = Slot[values.ProbeVerdict]("decisions/probes{}", values.ProbeVerdict)
PATTERNS = Slot[Masks]("decisions/patterns", Masks)
MODEL_CHECK = Slot[values.ModelCheck]("decisions/model_check/{}", values.ModelCheck)
OPTICAL_WEIGHTS_OF = Slot[values.OpticalWeights]("decisions/optical_weights{}", values.OpticalWeights)
WEIGHT_FILTERS_OF = Slot[values.WeightFilters]("decisions/weight_filters{}", values.WeightFilters)
OPTICAL_WEIGHTS = OPTICAL_WEIGHTS_OF.of("")
WEIGHT_FILTERS = WEIGHT_FILTERS_OF.of("")
RETRAININGS = Slot[dict[str, Any]]("decisions/retraining", dict)
RETRAINING = Slot[values.Retraining]("decisions/retraining/{}", values.Retraining)
GOAL = Slot[Goal]("decisions/goal", Goal)
READOUT = Slot[Readout]("decisions/readout", Readout)
TRAINING_ROWS = Slot[values.TrainingRows]("decisions/training_rows", values.TrainingRows)
USUAL_MISS = Slot[float]("decisions/usual_miss/{}", float)
EDGE = Slot[values.Edge]("decisions/edges/{}", values.Edge)

RESULTS = Slot[dict[str, Any]]("results", dict)
SUMMARY = Slot[str]("results/summary", str)
ARRAYS = Slot[dict[str, Any]]("results/arrays", dict)
ARRAY = Slot[Any]("results/arrays/{}", np.ndarray)
TRAINED = Slot[values.Trained]("results/trained", values.Trained)
RULE_WITHOUT_WEIGHTS = Slot[str]("results/rule", str)
TESTED = Slot[values.Tested]("results/{}", values.Tested)
RIVAL_SCORE = Slot[Floats]("results/{}/{}_score", np.ndarray)
CONSTANTS = Slot[Floats]("results/constants", np.ndarray)
FOR_LIGHT = Slot[values.OpticalWeights]("results/for_light", values.OpticalWeights)
OUTSIDE_RANGE = Slot[Bools]("results/outside_range", np.ndarray)
CAPACITIES = Slot[Capacities]("results/capacity", Capacities)
FIT = Slot[values.FitCurves]("results/fit", values.FitCurves)
SETTLING = Slot[values.Settling]("results/settle/{}", values.Settling)

_PATHS = [each.path for each in list(globals().values()) if isinstance(each, Slot)]
NAMES_IN_RESULTS = {path.split("/")[1] for path in _PATHS if path.startswith(f"{RESULTS.path}/")}
"""No score can have one of these names."""
UNITS = {"data/features": "as in the table", HIDDEN.path: "fraction of the open-filter reading"}
IN_PLACE = {
    slot.path
    for slot in (STATE, STOPPED_BY, LOG_COUNT, *LOG_TABLES, SWEEPS, EXPECTED_STEPS, ACTIVITY, HIDDEN)
}
"""These change without the file being written anew. The log's rows have checksums of their own."""
DERIVED = (f"{RESULTS.path}/", HIDDEN.path)
"""What follows from the log, so that damage to it loses nothing."""
