"""References: each photodiode's open reading, then the steps that feel drift. And their pace."""

from dataclasses import dataclass

import numpy as np

from labelm.acquisition.detectors import Detectors
from labelm.acquisition.drift_steps import DRIFT_STEP_COUNT
from labelm.arrays import Floats
from labelm.optics import OPEN, Filter, Held, Setting
from labelm.optics.noise import SIGMAS, Noise
from labelm.session import Detector, Log

SHORTEST_STRETCH = 64
"""With fewer steps between them, references would take more than a tenth of a run."""
IDLE_S = 30.0
"""After a pause this long, as in a notebook, the bench's state is no longer known."""

_STEPS_PER_REFERENCE_STEP = 50  # keeps references at 2 % of a run on a still bench
_SAME_SHARE = 0.01  # of the open reading: a laser or a cold amplifier moves less during a reference


def open_settings(ports: tuple[int, ...], rf_db: float = 0.0) -> list[Setting]:
    """Returns the steps that send all the light to each photodiode in turn."""
    return [Setting(OPEN, Filter.passing(port), rf_db) for port in ports]


@dataclass(frozen=True, eq=False)
class Reference:
    """The readings of one reference, as they were taken."""

    number: int
    step: int
    """Where it begins in the log."""
    settle: int
    """How many settles came before it. The bench's state counts its time in these."""
    time_s: float
    detector: Detector
    sitting: int
    dark: Floats
    """What the sitting's dark step read."""
    light: Floats
    """Raw readings less that: steps × photodiodes."""
    rf_db: float
    held: Held
    readings: int
    """How many each step averaged."""
    follows_a_pause: bool

    @classmethod
    def logged(cls, log: Log, indices: list[int], dark_index: int) -> "Reference":
        """Returns the reference that these steps of the log make, after that dark step."""
        steps = log.steps[indices]
        dark = log.steps[dark_index]
        pause_s = steps["time_s"][0] - steps["wait_s"][0] - log.steps["time_s"][indices[0] - 1]
        return cls(
            number=int(steps["row"][0]),
            step=indices[0],
            settle=log.settles_before(indices[0]),
            detector=Detector(steps["detector"][0]),
            time_s=float(steps["time_s"][-1]),
            sitting=int(dark["row"]),
            dark=dark["reading"].copy(),
            light=steps["reading"] - dark["reading"],
            rf_db=float(steps["rf_db"][0]),
            held=log.held(indices[0]),
            readings=int(steps["readings"][0]),
            follows_a_pause=bool(pause_s > IDLE_S),
        )

    @property
    def open(self) -> Floats:
        """What each photodiode reads with all the light."""
        return np.diagonal(self.light)

    @property
    def unlit(self) -> Floats:
        """What each photodiode reads while all the light goes to the one before it."""
        return np.diagonal(np.roll(self.light[: len(self.dark)], 1, axis=0))

    @property
    def measures_drift(self) -> bool:
        """Whether more was read than the light."""
        return len(self.light) > len(self.dark)

    @property
    def drift_shares(self) -> Floats:
        """The drift steps × the first two photodiodes, as shares of this reference's open reading."""
        return self.light[len(self.dark) :, :2] / self.open[:2]

    def shares(self, reading: Floats) -> Floats:
        """Returns raw readings as shares of this reference's open reading."""
        return (reading - self.dark) / self.open

    def differing_steps(self, again: "Reference", noise: Noise) -> int:
        """Returns how many steps read otherwise in a repetition of this reference."""
        brightest = np.abs([self.light, again.light]).max(axis=(0, 1)).clip(min=np.finfo(float).tiny)
        sigma = np.sqrt(2) * noise.sigma(self.light / brightest, self.readings)
        differs = np.abs(again.light - self.light) / brightest > _SAME_SHARE + SIGMAS * sigma
        return int(differs.any(axis=1).sum())


class Pace:
    """When the drift is next measured, for a run and a plan alike.

    It counts the settles `taken` since that was last done, against the `length` that the controller has set.
    """

    def __init__(self, detectors: Detectors) -> None:
        opened = detectors.loaded("reference", open_settings(detectors.ports), detectors.for_nodes)
        in_turn = detectors.has_one_photodiode and detectors.for_nodes is Detector.PHOTODIODES
        self.reference_steps = len(opened) + DRIFT_STEP_COUNT * (2 if in_turn else 1)
        self.longest = _STEPS_PER_REFERENCE_STEP * self.reference_steps
        self.length = SHORTEST_STRETCH
        self.taken = 0
        self.is_holding = True
        """Whether a change of the bench is drift, or else the procedure's own doing."""

    def feels_drift(self, rf_db: float) -> bool:
        """Returns whether a reference at this RF level measures drift. Only the config's level does."""
        return rf_db == 0 and self.is_holding

    def fitting(self, sizes: list[int]) -> int:
        """Returns how many measurements of these sizes make the next stretch."""
        return max(int(np.searchsorted(np.cumsum(sizes[: self.room]), self.room, "right")), 1)

    @property
    def room(self) -> int:
        """How many steps may come before the next reference."""
        return max(self.length - self.taken, SHORTEST_STRETCH // 2)

    def may_wait(self, settles: int, rf_db: float) -> bool:
        """Returns whether a call of so many settles is short, and no reference is due at its end."""
        return self.feels_drift(rf_db) and settles < SHORTEST_STRETCH and self.taken + settles < self.length
