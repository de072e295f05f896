"""Telling a reading that was spoilt from one that the model merely did not expect.

The model may be well off on a bench that is not calibrated. So it is believed only as far as it has
matched the readings so far. All readings are shares of the open reading.
"""

import math

import numpy as np

from labelm.arrays import Floats
from labelm.config import BenchConfig
from labelm.measuring.expectation import Expectation
from labelm.measuring.references import Measurement, Reference
from labelm.optics import Filter
from labelm.session import Step

# The faintest light whose absence counts, on a bench without noise.
_FAINTEST = 5e-4
_NOISE_MARGIN = 10
# Below this share of the least that is due, the light has dimmed.
_DIMMED = 0.75
# This much more than is due comes only with the RF off, when line 0 has all the light.
_TOO_BRIGHT = 0.5
# A model that misses the field by more than this cannot say which nodes are dark.
_POOR_MISS = 0.05


class _Miss:
    """The most that the model has lately missed by, in field, where a miss is alike for bright and faint."""

    def __init__(self) -> None:
        self.field = 0.0

    def learn(self, read: float, due: float) -> None:
        self.field = max(abs(math.sqrt(max(read, 0.0)) - math.sqrt(due)), 0.998 * self.field)

    def is_dim(self, read: float, due: float, faintest: float) -> bool:
        least = math.sqrt(due) - math.sqrt(faintest) - 1.5 * self.field
        return least > 0 and read < _DIMMED * least**2 - faintest


class Plausibility:
    def __init__(self, config: BenchConfig) -> None:
        self._expectation = Expectation(config)
        self._unlit: list[float] = []
        self._dark: Floats | None = None
        self._faintest = _FAINTEST
        self._misses: dict[str, _Miss] = {}
        self._usual: dict[Filter, list[float]] = {}
        self._seen_dark: set[tuple[Filter, int]] = set()
        self._last: tuple[list[float], list[float]] = [], []
        self._due_in_part: dict[int, float] = {}

    def learn_noise(self, reference: Reference) -> None:
        """While one photodiode has all the light, the others show the noise."""
        moved = 0.0 if self._dark is None else reference.dark - self._dark
        self._dark = reference.dark
        self._unlit = [*self._unlit[-100:], *((reference.unlit + moved) / reference.open).tolist()]
        self._faintest = _FAINTEST + _NOISE_MARGIN * float(np.sqrt(np.mean(np.square(self._unlit))))

    def accepts(self, step: Step, reading: Floats, *, confirmed: bool = False) -> bool:
        """Whether the reading can be believed. If so, or if it is `confirmed`, it is learnt from."""
        read, due = reading.tolist(), self._expectation.reading(step).tolist()
        miss = self._miss(step.phase)
        if not confirmed and (
            self._is_dark(step.readout_filter, read, due, miss)
            or self._is_stale(read, due)
            or any(
                miss.is_dim(r, d, self._faintest) or r > d + _TOO_BRIGHT + miss.field
                for r, d in zip(read, due, strict=True)
            )
        ):
            return False
        usual = self._usual.setdefault(step.readout_filter, list(read))
        for photodiode, (r, d) in enumerate(zip(read, due, strict=True)):
            miss.learn(r, d)
            usual[photodiode] += (r - usual[photodiode]) / 4
            if confirmed and r < self._faintest / 10:
                self._seen_dark.add((step.readout_filter, photodiode))
        self._last = read, due
        self._due_in_part[step.part] = sum(due)
        return True

    def accepts_total(self, measurement: Measurement, total: float, *, confirmed: bool = False) -> bool:
        """For the steps just accepted. The second modulator conserves power, so however wrong the model is
        about that one, it knows the sum over a row's nodes.
        """
        due = sum(self._due_in_part[step.part] for step in measurement)
        miss = self._miss(f"{measurement[0].phase} total")
        if not confirmed and miss.is_dim(total, due, self._faintest):
            return False
        miss.learn(total, due)
        return True

    def agree(self, suspect: Floats | float, again: Floats | float) -> bool:
        return bool(np.all(np.abs(again - suspect) <= self._faintest / 2 + 0.1 * np.abs(suspect)))

    def _miss(self, name: str) -> _Miss:
        return self._misses.get(name) or self._misses.setdefault(name, _Miss())

    def _is_dark(self, readout: Filter, read: list[float], due: list[float], miss: _Miss) -> bool:
        """A node that was really dark once may be so again, but hardly together with all the others."""
        dark = [photodiode for photodiode, r in enumerate(read) if r < self._faintest / 10]
        if len(dark) < len(read):
            dark = [photodiode for photodiode in dark if (readout, photodiode) not in self._seen_dark]
        lit = self._usual.get(readout, due) if miss.field > _POOR_MISS else due
        return any(lit[photodiode] > self._faintest for photodiode in dark)

    def _is_stale(self, read: list[float], due: list[float]) -> bool:
        """To the last digit the reading before it, though the filters have changed the light."""
        last_read, last_due = self._last
        return (
            read == last_read
            and max(read) > self._faintest
            and not self.agree(np.array(last_due), np.array(due))
        )
