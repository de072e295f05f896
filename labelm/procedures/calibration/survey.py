"""The readings that the optical model is fitted to, all with the RF on and the filters on the laser."""

from dataclasses import replace

import numpy as np

from labelm.acquisition.checks import IS_GAP, WITH_GAPS, linearity_finding
from labelm.arrays import Floats, Ints
from labelm.optics import LINES, NODES, OPEN, Filter, Notches, Setting
from labelm.optics.survey import Survey, comb_settings, uneven_input
from labelm.procedures.calibration.levels import Levels
from labelm.procedures.calibration.raw_steps import RawSteps, spoilt
from labelm.session.layout import Edge
from labelm_drivers.profile import BLOCKED_DB

# Each input costs a whole row's settles. With these, every line's loss and phase is seen several times.
_UNEVEN_INPUTS = 4
_PHASED_INPUTS = 3
_ATTENUATIONS_DB = (5, 10, 20, 30, BLOCKED_DB)
_QUIETER_DB = -1.0  # down and never up, so that the RF stays within its limit
_LEAST_LIGHT = 0.25  # of the opening's: no drift takes this much away


class Surveyor:
    """Reads a calibration's survey in batches, each after open readings of its own."""

    def __init__(self, steps: RawSteps, levels: Levels, edges: dict[str, Edge]) -> None:
        self._steps = steps
        self._levels = levels
        config = steps.config
        self._shifts_ghz = {
            role: edge.laser_ghz - config.grid(getattr(config, role)).laser_ghz
            for role, edge in edges.items()
        }
        # A sweep has all the lines on one detector, and the readout filter only passes them on.
        self._ports = steps.ports[:1] if steps.by_sweep else steps.ports
        self._roles = ("input_filter",) if steps.by_sweep else tuple(edges)
        self._notches = Notches(NODES, self._ports)
        self.gap_settings = [
            Setting(WITH_GAPS, Filter.passing(self._ports[0] * (np.isin(LINES, NODES) & where)))
            for where in (~IS_GAP, IS_GAP)
        ]
        self._settings: list[Setting] = []
        self._shares: list[Floats] = []

    def survey(self) -> tuple[Survey, Ints]:
        """Returns the survey and each setting's batch. The second batch is the open input's hidden layer."""
        steps = self._steps
        if not steps.by_sweep:
            steps.station.repeating(self._check_linearity)
        lines = comb_settings(steps.ports[0])
        self._add("comb", lines)
        for turn in range(len(self._ports)):  # gives θ, and each line's loss on each port
            self._add_nodes("comb", OPEN, turn)
        brightest = lines[int(self._shares[0][:, 0].argmax())]
        self._add_nodes("comb", brightest.input_filter)  # one line gives m2
        for number in range(_UNEVEN_INPUTS):
            self._add_nodes("comb", uneven_input(number))
        for number in range(_PHASED_INPUTS):  # gives the sign of the phase, and each line's own
            self._add_nodes("phase", Filter.passing(1, 1.0, np.sin(LINES * (0.5 + 0.4 * number) + number)))
        if steps.config.rf.trim_db and steps.config.rf.driver != "manual":  # gives the compression
            self._add_nodes("less RF", uneven_input(0), rf_db=_QUIETER_DB)
        self._add("attenuation curve", self._attenuations())
        self._add_nodes("drift", uneven_input(0))
        batch = np.repeat(np.arange(len(self._shares)), list(map(len, self._shares)))
        return Survey(self._settings, np.concatenate(self._shares), self._ports), batch

    def with_gaps(self) -> Floats:
        """Returns the shares of `gap_settings`, by which a run's opening too judges the mixing."""
        return self._read("mixing", self.gap_settings)[:, 0]

    def read_again(self, survey: Survey, which: Ints) -> Survey:
        """Returns the survey with these settings read anew. The new readings stand, whatever they are."""
        shares = survey.shares.copy()
        levels_db = survey.together.rf_db[which]
        for rf_db in np.unique(levels_db):
            some = which[levels_db == rf_db]
            again = self._read("outliers", [survey.settings[number] for number in some])
            shares[some] = np.where(np.isnan(again), shares[some], again)
        return replace(survey, shares=shares)

    def _attenuations(self) -> list[Setting]:
        """Each filter dims all the light. That shows its curve, and on the input filter an amplifier too."""
        dimmed = [Filter.passing(1, 10 ** (-db / 10)) for db in _ATTENUATIONS_DB]
        return [Setting(*self._steps.only(role, each)) for role in self._roles for each in dimmed]

    def _add_nodes(self, name: str, first: Filter, turn: int = 0, rf_db: float = 0.0) -> None:
        steps = range(len(self._notches.filters))
        self._add(name, [Setting(first, self._notches.filter(step, turn), rf_db) for step in steps])

    def _add(self, name: str, settings: list[Setting]) -> None:
        shares = self._read(name, settings)
        if np.isfinite(shares).all():
            self._settings += settings
            self._shares.append(shares)

    def _check_linearity(self) -> None:
        ports = self._steps.ports
        halves = (LINES < 0, LINES >= 0)
        settings = [
            Setting(OPEN, Filter.passing(np.where(half, port, 0))) for port in ports for half in halves
        ]
        parts_over_whole = self._read("comb", settings).sum(axis=0)
        finding = linearity_finding(self._steps.config, parts_over_whole, self._levels.noise)
        if not finding.passed:
            raise spoilt(finding.text)

    def _read(self, name: str, settings: list[Setting]) -> Floats:
        """As shares of the open reading. A fit can do without all but those named "comb"."""
        steps = self._steps
        first_ghz = self._shifts_ghz["input_filter"]
        second_ghz = self._shifts_ghz.get("readout_filter", 0.0)
        pairs = [
            (
                replace(each.input_filter, shift_ghz=first_ghz),
                replace(each.readout_filter, shift_ghz=second_ghz),
            )
            for each in settings
        ]

        def stage() -> Floats:
            raw = steps.read(name, steps.opens + pairs, rf_db=settings[0].rf_db, is_optional=name != "comb")
            light = raw - self._levels.dark
            if (np.diagonal(light) / self._levels.open).min() < _LEAST_LIGHT:
                raise spoilt("the light went away. Check the laser and the fibres.")
            return np.asarray(light[len(steps.ports) :] / np.diagonal(light))[:, : len(self._ports)]

        return steps.station.repeating(stage)
