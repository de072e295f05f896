"""What all the emulated instruments share: the twins, the faults as they strike, and the counts."""

import math
import operator
import random
import threading
from collections import Counter
from collections.abc import Sequence

import numpy as np

from labelm.arrays import Floats
from labelm.clock import WallClock
from labelm.config import BenchConfig
from labelm.emulator.faults import KNOBS, Fault, Faults, LightFault
from labelm.twins import SimulatedBench

# Which causes of drift a fault moves: the two modulators' depths, θ, and the laser's frequency.
_MOVES = {"rf-step": (1, 1, 0, 0), "laser-hop": (0, 0, 0, 1)}


class Stage:
    """The simulated bench behind the emulated instruments, and the faults that strike it."""

    def __init__(
        self,
        bench: BenchConfig,
        faults: Faults,
        late_s: float,
        seed: int,
        one_client: bool,
        seconds_per_read: float | None,
    ) -> None:
        self._clock = WallClock()
        self.twins = SimulatedBench(bench, self._clock, seed)
        self.twins.photodiodes.integration_s = 0.0  # each meter takes the time that it was set to
        sweep_s = self.twins.spectrometer.sweep_s
        self.sweep_wait_s = sweep_s
        """How long a client waits for a sweep."""
        if seconds_per_read is not None:
            self.twins.light.room_time_s = lambda: self.steps * seconds_per_read + self.sweeps * sweep_s
            self.sweep_wait_s = 0.0
        self.faults = faults
        self.late_s = late_s
        self.one_client = one_client
        self.lock = threading.RLock()
        """Held by whoever touches the twins."""
        self.stopping = threading.Event()
        self.exchanges = 0
        self.reads = 0
        self.sweeps = 0
        self.steps = 0
        """The reads, where those that average one setting count once. Faults and the room go by these."""
        self._read_profiles: tuple[object, object] = (None, None)
        self.struck: Counter[str] = Counter()
        self._dice: dict[str, random.Random] = {}
        self._dark_since: dict[LightFault, tuple[int, float]] = {}
        self._rf_wanted = False

    def wait(self, duration_s: float) -> None:
        """Sleeps for this long, or until the emulator stops."""
        if duration_s > 0:
            self.stopping.wait(duration_s)

    def begin_exchange(self, role: str, possible: Sequence[Fault]) -> Fault | None:
        """Counts an exchange, and returns which of the faults that are possible in it strikes, if any."""
        with self.lock:
            self.exchanges += 1
            self._end_light_faults()
            fault = self._due(role, possible) or self._drawn(role, possible)
            if fault:
                self.struck[fault.value] += 1
            return fault

    def measure(self, new_read: bool = True) -> list[float]:
        """Returns each photodiode's signal. A meter that takes its channels in turn counts one read."""
        with self.lock:
            if new_read:
                self._count_read()
            return [float(value) for value in self.twins.photodiodes.read()]

    def sweep(self, frequency_thz: Floats, resolution_ghz: float) -> Floats:
        """Returns the analyser's watts at these frequencies. A sweep counts as a read too."""
        with self.lock:
            self._count_read()
            self.sweeps += 1
            return self.twins.spectrometer.watts_at(frequency_thz, resolution_ghz)

    def _count_read(self) -> None:
        self.reads += 1
        light = self.twins.light
        profiles = (light.input_filter.profile, light.readout_filter.profile)
        if any(map(operator.is_not, profiles, self._read_profiles)):
            self.steps += 1
        self._read_profiles = profiles
        self._end_light_faults()
        self._begin_light_faults()

    def switch_rf(self, on: bool) -> None:
        """Switches the RF. It stays off while a trip that has a duration lasts."""
        with self.lock:
            self._end_light_faults()
            held_off = any(
                fault.kind == "rf-tripped" and (fault.reads or fault.seconds) for fault in self._dark_since
            )
            self._rf_wanted = on
            self.twins.light.rf_on = on and not held_off

    def _due(self, role: str, possible: Sequence[Fault]) -> Fault | None:
        for once in self.faults.once:
            if once.kind in possible and once.role in (None, role) and self.steps + 1 >= once.from_read:
                self.faults.once.remove(once)
                return Fault(once.kind)
        return None

    def _drawn(self, role: str, possible: Sequence[Fault]) -> Fault | None:
        faults = self.faults
        # Dice for each instrument, so that the order in which threads arrive changes nothing.
        seed = f"{faults.seed} {role}"
        if seed not in self._dice:
            self._dice[seed] = random.Random(seed)
        dice = self._dice[seed]
        kinds = [kind for kind in possible if kind in faults.kinds]
        exposed = faults.roles is None or role in faults.roles
        if exposed and kinds and dice.random() < faults.rate:
            return dice.choice(kinds)
        return None

    def _begin_light_faults(self) -> None:
        for fault in self.faults.light:
            if fault not in self._dark_since and self.steps >= fault.from_read:
                self._dark_since[fault] = self.steps, self._clock.now_s()
                self.struck[fault.kind] += 1
                self._set_dark(fault, True)

    def _end_light_faults(self) -> None:
        for fault, (first_read, start_s) in list(self._dark_since.items()):
            reads = math.inf if fault.reads is None else fault.reads
            seconds = math.inf if fault.seconds is None else fault.seconds
            if fault in self.faults.light:
                if self.steps - first_read < reads and self._clock.now_s() - start_s < seconds:
                    continue
                self.faults.light.remove(fault)
            del self._dark_since[fault]
            self._set_dark(fault, False)

    def _set_dark(self, fault: LightFault, dark: bool) -> None:
        light = self.twins.light
        if fault.kind == "laser-off":
            light.laser_on = not dark
        elif fault.kind == "fibre-pulled":
            change = light.pulled_ports.add if dark else light.pulled_ports.discard
            change(light.ports[-1])
        elif fault.kind == "dimmed":
            light.room.brightness = fault.strength if dark else 1.0
        elif fault.kind in KNOBS:  # the latest turn of each knob holds
            light.turned = {each.kind: each.strength for each in self._dark_since if each.kind in KNOBS}
        elif fault.kind in _MOVES:
            light.room.nudge += np.multiply(_MOVES[fault.kind], fault.strength if dark else -fault.strength)
        elif dark:
            self._rf_wanted = self._rf_wanted or light.rf_on
            light.rf_on = False
        else:
            light.rf_on = self._rf_wanted
