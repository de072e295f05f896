"""The values that exist in order to be stored. Each is a group in the file, with a dataset for each field."""

from dataclasses import dataclass, field

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.learning import Scaling, TrainingSet
from labelm.learning.factors import Factors
from labelm.machine.encoding import Inputs
from labelm.optics import Filters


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


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingRows(TrainingSet):
    """All that is needed to train again."""

    inputs: Inputs = field()
    drift: Floats
    """The state of the bench in which the rows have these nodes."""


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
