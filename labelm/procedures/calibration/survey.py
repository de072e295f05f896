"""The readings that the optical model is fitted to, all with the RF on and the filters on the laser."""

from dataclasses import replace

import numpy as np

from labelm.acquisition.checks import linearity_finding
from labelm.arrays import Floats, Ints
from labelm.optics import LINES, NODES, OPEN, Filter, Notches, Setting
from labelm.optics.survey import Survey, comb_settings, uneven_input
from labelm.procedures.calibration.levels import Levels
from labelm.procedures.calibration.raw_steps import RawSteps, spoilt
from labelm.session.layout import Edge

_UNEVEN_INPUTS, _PHASED_INPUTS = 4, 3
_QUIETER_DB = -1.0


class Surveyor:
    """Reads in batches, each after open readings of its own."""

    def __init__(self, steps: RawSteps, levels: Levels, edges: dict[str, Edge]) -> None:
        self._steps, self._levels, config = steps, levels, steps.config
        self._shifts_ghz = [
            edge.laser_ghz - config.grid(getattr(config, role)).laser_ghz for role, edge in edges.items()
        ]
        self._notches = Notches(NODES, steps.ports)
        self._settings: list[Setting] = []
        self._shares: list[Floats] = []

    def survey(self) -> tuple[Survey, Ints]:
        """And the batch of each setting. The second has the hidden layer with the input filter open."""
        steps = self._steps
        steps.bench.repeating(self._check_linearity)
        self._add("comb", lines := comb_settings(steps.ports[0]))
        for turn in range(len(steps.ports)):  # gives θ, and each line's loss on each port
            self._add_nodes("comb", OPEN, turn)
        self._add_nodes("comb", lines[int(self._shares[0][:, 0].argmax())].input_filter)  # one line gives m2
        for number in range(_UNEVEN_INPUTS):
            self._add_nodes("comb", uneven_input(number))
        for number in range(_PHASED_INPUTS):  # gives the sign of the phase, and each line's own
            self._add_nodes("phase", Filter.passing(1, 1.0, np.sin(LINES * (0.5 + 0.4 * number) + number)))
        if steps.config.rf.trim_db and steps.config.rf.driver != "manual":  # gives the compression
            for first in (OPEN, uneven_input(0)):
                self._add_nodes("compression", first, rf_db=_QUIETER_DB)
        self._add_nodes("drift", uneven_input(0))
        batch = np.repeat(np.arange(len(self._shares)), list(map(len, self._shares)))
        return Survey(self._settings, np.concatenate(self._shares), steps.ports), batch

    def read_again(self, survey: Survey, which: Ints) -> Survey:
        """The new readings stand, whatever they are."""
        shares, levels_db = survey.shares.copy(), survey.together.rf_db[which]
        for rf_db in np.unique(levels_db):
            some = which[levels_db == rf_db]
            again = self._read("comb again", [survey.settings[number] for number in some])
            shares[some] = np.where(np.isnan(again), shares[some], again)
        return replace(survey, shares=shares)

    def _add_nodes(self, name: str, first: Filter, turn: int = 0, rf_db: float = 0.0) -> None:
        steps = range(len(self._notches.filters))
        self._add(name, [Setting(first, self._notches.filter(step, turn), rf_db) for step in steps])

    def _add(self, name: str, settings: list[Setting]) -> None:
        if np.isfinite(shares := self._read(name, settings)).all():
            self._settings += settings
            self._shares.append(shares)

    def _check_linearity(self) -> None:
        ports, halves = self._steps.ports, (LINES < 0, LINES >= 0)
        settings = [
            Setting(OPEN, Filter.passing(np.where(half, port, 0))) for port in ports for half in halves
        ]
        if not (
            finding := linearity_finding(self._steps.config, self._read("comb", settings).sum(axis=0))
        ).passed:
            raise spoilt(finding.text)

    def _read(self, name: str, settings: list[Setting]) -> Floats:
        """As shares of the open reading. A fit can do without all but those named "comb"."""
        steps, (first_ghz, second_ghz) = self._steps, self._shifts_ghz
        pairs = [
            (replace(each[0], shift_ghz=first_ghz), replace(each[1], shift_ghz=second_ghz))
            for each in settings
        ]

        def stage() -> Floats:
            raw = steps.read(name, steps.opens + pairs, rf_db=settings[0].rf_db, is_optional=name != "comb")
            light = raw - self._levels.dark
            if (np.diagonal(light) / self._levels.open).min() < 0.25:
                raise spoilt("the light went away. Check the laser and the fibres.")
            return np.asarray(light[len(steps.ports) :] / np.diagonal(light))

        return steps.bench.repeating(stage)
