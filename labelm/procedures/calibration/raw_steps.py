"""A calibration's steps. It cannot trust the grid or the settle times yet, so it takes its own references."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from labelm.acquisition import SpoiltError, Station
from labelm.acquisition.averaging import opening_readings
from labelm.acquisition.detectors import sweeps
from labelm.arrays import Floats
from labelm.config import integration_s
from labelm.optics import BLOCKED, LINES, OPEN, RF_OFF, Filter, Setting
from labelm.session import layout

Pair = tuple[Filter, Filter]
"""The input filter and the readout filter."""


def spoilt(why: str) -> SpoiltError:
    """Returns the error that has a stage repeated, and ends the calibration if that does not help."""
    return SpoiltError(f"Calibration failed: {why}")


class RawSteps:
    """Takes a calibration's readings on one detector as they come, and counts them by the stage's name."""

    def __init__(self, station: Station, *, by_sweep: bool) -> None:
        self.by_sweep = by_sweep
        """Whether the analyser reads them."""
        self.laser_line: int | None = None
        """The number that the analyser gives to the laser's line, once that is known."""
        self.station = station
        self.config = station.config.bench
        self.ports = station.ports
        self.opens: list[Pair] = [(OPEN, Filter.passing(port)) for port in self.ports]
        self.behind_the_input = self.opens[0][1]
        """The readout filter while the input filter is measured."""
        self.taken: Counter[str] = Counter()
        self.wait_s: float | None = None
        """Used in place of the bench file's settle times, while those are not known to be enough."""
        self.readings = 1
        """How many readings a step averages, once the noise is known."""
        analyser = self.config.spectrometer
        # The session keeps this, since an archive's bench file no longer makes a driver to ask.
        meter_s = station.decide(layout.DECISION.of("integration_s"), lambda: integration_s(self.config))
        self.reading_s = analyser.sweep_s if analyser and by_sweep else meter_s
        self.readings_for_a_spread = opening_readings(self.config, self.reading_s)

    def take_up_again(self) -> None:
        """In a resumed sitting, takes anew what later steps rely on and the log cannot give back.

        One photodiode stands in for a second with its latest dark reading, and a settle trial starts from
        open filters.
        """
        earlier_sittings = len(self.station.find(layout.SITTINGS) or {}) - 1
        if earlier_sittings > 0 and self.station.can_measure:
            self.station.next_rows("resuming", earlier_sittings)  # or the log would answer
            self.read("resuming", [(BLOCKED, BLOCKED), self.opens[0]])

    def read(
        self,
        name: str,
        pairs: Sequence[Pair],
        *,
        rf_db: float = RF_OFF,
        waits_s: Sequence[float] = (),
        readings: int | None = None,
        is_optional: bool = False,
    ) -> Floats:
        """Returns pairs × photodiodes. A replay gets NaN for optional readings that its log lacks."""
        settings = self._settings(pairs, rf_db, waits_s or self._waits(pairs, self.wait_s))
        raw = self.station.measure_raw(
            name, settings, partial=is_optional, readings=readings or self.readings, by_sweep=self.by_sweep
        )
        self.taken[name] += int(np.isfinite(raw[:, 0]).sum())
        return raw

    def read_with_spread(self, name: str, pairs: Sequence[Pair], wait_s: float) -> tuple[Floats, Floats]:
        """Returns the mean and the standard deviation of several readings at each pair, with the RF off."""
        settings = self._settings(pairs, RF_OFF, self._waits(pairs, wait_s))
        self.taken[name] += len(settings)
        return self.station.measure_spread(name, settings, self.readings_for_a_spread, by_sweep=self.by_sweep)

    def timed_reading_s(self, name: str) -> float:
        """Returns what these steps took beyond their waits, or the stated time of a reading if longer."""
        logged = self.station.session.log.steps
        beyond_s = np.diff(logged["time_s"], prepend=0.0) - logged["wait_s"]
        timed_s = beyond_s[logged["phase"] == name.encode()]
        return max(float(np.median(timed_s)), self.reading_s) if len(timed_s) else self.reading_s

    def only(self, role: str, wanted: Filter) -> Pair:
        """Returns `wanted`, which names port 1, on one filter with the other open, for photodiode 1."""
        if role == "input_filter":
            return wanted, self.behind_the_input
        return OPEN, replace(wanted, port=wanted.port * self.ports[0])

    def with_border_at(self, role: str, wanted: Filter, border_ghz: float) -> Filter:
        """Returns `wanted`, moved so that line 0's slot begins at this frequency on the filter's scale."""
        grid = self.config.grid(getattr(self.config, role))
        return replace(wanted, shift_ghz=border_ghz - grid.laser_ghz + grid.spacing_ghz / 2)

    def _waits(self, pairs: Sequence[Pair], wait_s: float | None) -> list[float | None]:
        """A step with a wait of its own cannot share a sweep, so only the first of each sweep gets one."""
        if not self.by_sweep:
            return [wait_s] * len(pairs)
        firsts = {sweep.start for sweep in sweeps([Setting(*pair) for pair in pairs])}
        return [wait_s if number in firsts else None for number in range(len(pairs))]

    def _settings(
        self, pairs: Sequence[Pair], rf_db: float, waits_s: Sequence[float | None]
    ) -> list[Setting]:
        return [
            Setting(first, self._as_the_analyser_counts(second, rf_db), rf_db, wait_s)
            for (first, second), wait_s in zip(pairs, waits_s, strict=True)
        ]

    def _as_the_analyser_counts(self, readout: Filter, rf_db: float) -> Filter:
        """With the RF off, only the laser's line is taken, since the others would add nothing but noise."""
        if self.laser_line is None:
            return readout
        port = readout.port * (LINES == 0) if rf_db == RF_OFF else readout.port
        return Filter(np.roll(readout.attenuation_db, self.laser_line), np.roll(port, self.laser_line))
