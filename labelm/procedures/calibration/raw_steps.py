"""A calibration's steps. It cannot trust the grid or the settle times yet, so it takes its own references."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from labelm.acquisition import Bench, SpoiltError
from labelm.acquisition.averaging import opening_readings
from labelm.arrays import Floats
from labelm.config import integration_s
from labelm.optics import OPEN, RF_OFF, Filter, Setting

Pair = tuple[Filter, Filter]
"""The input filter and the readout filter."""


def spoilt(why: str) -> SpoiltError:
    """Returns the error that has a stage repeated, and ends the calibration if that does not help."""
    return SpoiltError(f"Calibration failed: {why}")


class RawSteps:
    """Takes a calibration's readings as they come, and counts them by the stage's name."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.config = bench.config.bench
        self.ports = bench.ports
        self.opens: list[Pair] = [(OPEN, Filter.passing(port)) for port in self.ports]
        self.taken: Counter[str] = Counter()
        self.wait_s: float | None = None
        """Used in place of the bench file's settle times, while those are not known to be enough."""
        self.readings = 1
        """How many readings a step averages, once the noise is known."""
        self.readings_for_a_spread = opening_readings(self.config, integration_s(self.config))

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
        waits: Sequence[float | None] = waits_s or [self.wait_s] * len(pairs)
        settings = [Setting(*pair, rf_db, wait) for pair, wait in zip(pairs, waits, strict=True)]
        raw = self.bench.measure_raw(name, settings, partial=is_optional, readings=readings or self.readings)
        self.taken[name] += int(np.isfinite(raw[:, 0]).sum())
        return raw

    def read_with_spread(self, name: str, pairs: Sequence[Pair], wait_s: float) -> tuple[Floats, Floats]:
        """Returns the mean and the standard deviation of several readings at each pair, with the RF off."""
        settings = [Setting(*pair, RF_OFF, wait_s) for pair in pairs]
        self.taken[name] += len(settings)
        return self.bench.measure_spread(name, settings, self.readings_for_a_spread)

    def only(self, role: str, wanted: Filter) -> Pair:
        """Returns `wanted`, which names port 1, on one filter with the other open, for photodiode 1."""
        if role == "input_filter":
            return wanted, self.opens[0][1]
        return OPEN, replace(wanted, port=wanted.port * self.ports[0])

    def with_border_at(self, role: str, wanted: Filter, border_ghz: float) -> Filter:
        """Returns `wanted`, moved so that line 0's slot begins at this frequency on the filter's scale."""
        grid = self.config.grid(getattr(self.config, role))
        return replace(wanted, shift_ghz=border_ghz - grid.laser_ghz + grid.spacing_ghz / 2)
