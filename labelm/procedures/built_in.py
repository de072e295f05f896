"""labelm's own procedures: how each is prepared and run, and what can be done with its sessions."""

from pathlib import Path
from typing import Self

from labelm.acquisition import Analysis, Bench, Station
from labelm.arrays import Ints
from labelm.config import Config
from labelm.errors import InputError
from labelm.machine import Machine
from labelm.optics import NODES
from labelm.procedures import reanalysis
from labelm.procedures.base import Function, Procedure, Start
from labelm.procedures.calibration import calibration
from labelm.procedures.experiment import experiment
from labelm.procedures.prediction import prediction, prediction_inputs
from labelm.results import Findings
from labelm.session import Session, layout, task_values
from labelm.tasks import Task


class Experiment(Procedure):
    """The extreme learning machine, from a table to its scores."""

    kind = "experiment"
    trains = True
    scores_while_unfinished = True

    def prepare(self, config: Config, task: Task) -> Start:
        """Returns the config with the machine's defaults filled in, and the task's rows."""
        return Start(Machine.of(config).config_with_defaults, task_values(task, NODES))

    def run(self, station: Station, analysis: Analysis) -> None:
        """Measures the hidden layer, trains the weights and tests them."""
        analysis.found |= Findings(computed_rows=0)  # so its summary has `results`, however early it stops
        experiment(Bench(station, analysis))

    @classmethod
    def replay_may_change(cls, session: Session) -> frozenset[str]:
        """Returns the keys of the analysis, as far as this session's readings allow."""
        return reanalysis.changeable_keys(session)


class Prediction(Procedure):
    """A trained machine, applied to new rows."""

    kind = "prediction"
    scores_while_unfinished = True
    products = ("predictions",)

    def prepare(self, config: Config, trained: Session, task: Task, row_numbers: Ints) -> Start:
        """Returns the new rows and the trained machine. The procedure that trained it is needed no more."""
        config = config.model_copy(update={"procedure": None, "parameters": {}})
        code = {key: file for key, file in trained.latest_code.items() if key != "procedure"}
        inputs = prediction_inputs(trained, config, task, row_numbers)
        return Start(config, {**inputs, layout.CODE_OF_TRAINING: code})

    def run(self, station: Station, analysis: Analysis) -> None:
        """Reads the new rows, and scores those that have a target."""
        prediction(station, analysis)


class Calibration(Procedure):
    """The measurement of the bench's own model."""

    kind = "calibration"
    products = ("bench_file", "figure")

    def prepare(self, config: Config, bench_file: Path) -> Start:
        """Returns the config, and the place for the calibrated bench file."""
        return Start(config, {layout.BENCH_FILE: str(bench_file.resolve())})

    def run(self, station: Station, analysis: Analysis) -> None:
        """Measures the comb and the filters, and fits the model."""
        analysis.found |= calibration(station, analysis)


class ByHand(Procedure):
    """The steps that a user calls one by one, as in a notebook. Only their readings are kept."""

    kind = "notebook"
    has_plan = False

    def run(self, station: Station, analysis: Analysis) -> None:
        """Refuses, since the steps are the user's to call."""
        raise InputError("A session that is measured by hand has no procedure to run.")

    @classmethod
    def of_session(cls, session: Session, name: str | None = None, function: Function | None = None) -> Self:
        """Refuses, since nothing says what the user would do next."""
        raise InputError(f"{session.path}: was measured by hand, so it has no procedure to go through again.")
