"""Telling a reading taken while the light was away from a node that happens to be dark."""

import numpy as np

from labelm.arrays import Floats
from labelm.config import BenchConfig
from labelm.measuring.expectation import Expectation
from labelm.measuring.references import Reference
from labelm.optics import Filter
from labelm.session import Step

# The faintest light whose absence counts, as a share of the open reading, on a bench without noise.
_FAINTEST = 5e-4
_NOISE_MARGIN = 10


class Plausibility:
    """The model may be well off on a bench that is not calibrated. So only two things are suspect: darkness
    where light is due, and far more light than is due, as on line 0 when the RF is off.

    All readings are shares of the open reading.
    """

    def __init__(self, config: BenchConfig) -> None:
        self._expectation = Expectation(config)
        self._unlit: list[float] = []
        self._faintest = _FAINTEST
        self._excused: dict[tuple[Filter, int], float] = {}

    def learn_noise(self, reference: Reference) -> None:
        """While one photodiode has all the light, the others show the noise."""
        shares = reference.light[: len(reference.open)] / reference.open
        self._unlit = [*self._unlit[-100:], *shares[~np.eye(len(shares), dtype=bool)].tolist()]
        self._faintest = _FAINTEST + _NOISE_MARGIN * float(np.sqrt(np.mean(np.square(self._unlit))))

    def suspects(self, step: Step, reading: Floats) -> list[int]:
        """The photodiodes whose reading is suspect."""
        pairs = enumerate(zip(reading.tolist(), self._expectation.reading(step).tolist(), strict=True))
        return [
            photodiode
            for photodiode, (read, due) in pairs
            if ((due > self._faintest and read < self._faintest / 10 + due / 50) or read > due + 0.5)
            and abs(read - due) > self._excused.get((step.readout_filter, photodiode), 0.0)
        ]

    def is_confirmed(self, step: Step, suspect: Floats, again: Floats) -> bool:
        """If a suspect reading comes again, the model is wrong about that node, and gets leeway on it."""
        photodiodes = self.suspects(step, suspect)
        if (np.abs(again - suspect) > self._faintest / 2 + 0.1 * np.abs(suspect))[photodiodes].any():
            return False
        miss = np.abs(suspect - self._expectation.reading(step))
        self._excused |= {
            (step.readout_filter, photodiode): 10 * miss[photodiode] for photodiode in photodiodes
        }
        return True
