"""The bench as a user's procedure sees it. It has the members that docs/python.md lists, and no others."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np

from labelm.acquisition.analysis import Analysis
from labelm.acquisition.arguments import (
    ByLine,
    checked_array,
    checked_filter,
    checked_name,
    checked_number,
    checked_readings,
)
from labelm.acquisition.request import Measurement, Readings
from labelm.acquisition.station import Station
from labelm.arrays import Floats
from labelm.config import Config
from labelm.optics import NODES, RF_OFF, Notches, Setting
from labelm.session import layout
from labelm.tasks import Task


class Bench:
    """What a procedure measures with, and where it keeps its decisions and its results."""

    lines = NODES
    """The line of each value of a spectrum."""

    def __init__(self, station: Station, analysis: Analysis) -> None:
        self._station = station
        self._analysis = analysis

    @property
    def config(self) -> Config:
        """Every setting of this run."""
        return self._station.config

    @property
    def ports(self) -> tuple[int, ...]:
        """The readout filter's port of each photodiode."""
        return self._station.ports

    @property
    def planning(self) -> bool:
        """True while `plan` counts the steps. The readings are then the model's."""
        return self._station.planning

    @property
    def simulated(self) -> bool:
        """True if no real light is measured."""
        return self._station.session.simulated

    @property
    def path(self) -> Path:
        """The session's file."""
        return self._station.session.path

    @property
    def task(self) -> Task:
        """The config's task: its rows, features and targets."""
        return self._station.task

    def set_rf(self, power_dbm: float | None) -> None:
        """Sets the generator's level for `spectrum`, `read` and `setting`. None switches it off."""
        if power_dbm is None or power_dbm is False:
            self._station.set_rf(RF_OFF)
        else:
            self._station.set_rf(checked_number("power_dbm", power_dbm) - self.config.bench.rf.power_dbm)

    def set(self, instrument: str, name: str, value: object) -> None:
        """Sets a value of an instrument under `instruments:`."""
        self._station.further.set(instrument, name, value)

    def ask(self, instrument: str, name: str, *, simulated: object = None) -> Any:
        """Returns a value of an instrument under `instruments:`. A plan and a dry run get `simulated`."""
        return self._station.further.ask(instrument, name, simulated, self._station.rf_db)

    def spectrum(
        self, attenuation_db: ByLine = 0.0, phase_rad: ByLine = 0.0, *, name: str = "spectrum"
    ) -> Floats:
        """Returns the 31 nodes, with the input filter written so. Lines that are not named pass unchanged."""
        input_filter = checked_filter(1, attenuation_db, phase_rad)
        nodes, _ = self._station.spectra(name, [[input_filter]], Notches(NODES, self.ports), may_wait=True)
        return cast(Floats, nodes[0])

    def read(
        self, attenuation_db: ByLine = 0.0, phase_rad: ByLine = 0.0, *, name: str = "read", **readout: Any
    ) -> Floats:
        """Returns each photodiode's share of its open reading, for one `setting`."""
        setting = self.setting(attenuation_db, phase_rad, **readout)
        return cast(Floats, self.measure(name, [[setting]]).shares[0, 0])

    def setting(
        self,
        attenuation_db: ByLine = 0.0,
        phase_rad: ByLine = 0.0,
        *,
        port: Mapping[int, int] | int | None = None,
        readout_attenuation_db: ByLine = 0.0,
        readout_phase_rad: ByLine = 0.0,
    ) -> Setting:
        """Returns a setting of both filters. Where `port` names lines, the readout filter blocks the rest."""
        second = checked_filter(
            self.ports[0] if port is None else port, readout_attenuation_db, readout_phase_rad
        )
        return Setting(checked_filter(1, attenuation_db, phase_rad), second, self._station.rf_db)

    def measure(self, name: str, measurements: Sequence[Measurement]) -> Readings:
        """Measures each inner list of settings. The `shares` are measurements × settings × photodiodes."""
        return self._station.measure(name, measurements, may_wait=True)

    def measure_raw(self, name: str, settings: Measurement) -> Floats:
        """Returns settings × photodiodes, in their own unit, with no checks and no references."""
        return self._station.measure_raw(name, settings)

    def measure_spread(self, name: str, settings: Measurement, readings: int) -> tuple[Floats, Floats]:
        """Returns what `measure_raw` does, and each step's standard deviation over its `readings`, or 0."""
        return self._station.measure_spread(name, settings, checked_readings(readings))

    def hold_still(self, is_held: bool) -> None:
        """With False, labelm takes any change of the light or the comb between two calls as meant."""
        self._station.hold_still(is_held)

    def decide(self, name: str, make: Callable[[], object]) -> Any:
        """Returns numbers that are made once, so that a resume or a replay makes the same steps.

        Those of a plan are only stand-ins, and the run makes its own.
        """
        slot = layout.DECISION.of(checked_name(name))
        session = self._station.session
        if slot not in session:
            session.put({slot: checked_array(name, make())})
        return self._station.get(slot)

    def store(self, name: str, values: object) -> None:
        """Keeps an array of numbers among the session's results, in place of an earlier one of that name."""
        slot = layout.ARRAY.of(checked_name(name))
        self._analysis.stored[slot] = np.atleast_1d(checked_array(name, values))

    def note(self, text: str) -> None:
        """Adds a note, which is shown beside the results."""
        self._analysis.notes.append(str(text))

    def warn(self, text: str) -> None:
        """Shows a warning at once, and logs it as an event."""
        self._station.warn(text, "procedure")

    def announce(self, work: str) -> None:
        """Names what the procedure is busy with, while it measures nothing."""
        self._station.announce(work)


def unwrapped(bench: Bench) -> tuple[Station, Analysis]:
    """Returns what a bench measures with, and what it has kept. `labelm.parts` needs both."""
    return bench._station, bench._analysis
