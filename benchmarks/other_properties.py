"""The truth about each SIMULATED bench of another lab: its parts, its flaws and its faults."""

import math
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Etalon:
    """Two stray reflections. `echo` is the share of the field that comes round again."""

    echo: float
    period_ghz: float
    phase_rad: float = 0.0


@dataclass(frozen=True)
class MachZehnder:
    """The phase between its two arms: at rest, and the amplitude and RF phase of its swing."""

    bias_rad: float = math.pi / 2
    swing_rad: float = math.pi / 2
    ahead_rad: float = 0.0


@dataclass(frozen=True)
class Properties:
    """The truth about a bench. The defaults are the parts of labelm's ordinary room."""

    frequency_ghz: float = 16.9686
    laser_thz: float = 193.4145
    ports: tuple[int, ...] = (1, 2)

    m1: float = 7.87
    m2: float = 2.18
    theta_rad: float = 0.0
    epsilon: float = 0.0471
    phi_rad: float = 1.31
    epsilon2: float = 0.015
    phi2_rad: float = 0.0
    compression1: float = 0.3
    compression2: float = 0.05
    residual_am: float = 0.01
    weak_axis: float = 0.0
    """The share of the light on the modulators' other axis, which has a third of the depth."""
    unmodulated: float = 0.0
    """The share of the light that no modulator acts on."""
    mach_zehnder: MachZehnder | None = None
    """An intensity modulator ahead of PM1."""
    soliton_lines: float = 0.0
    """In place of PM1's comb, one that needs no RF. The field on line k goes as sech(k / this)."""
    kerr_rad: float = 0.0
    """The phase that a fibre before PM2 adds at the laser's mean power. It goes with the power."""

    laser_offset_ghz: float = 0.0
    fibre_m: float = 12.0
    """The length between the modulators. It disperses; θ drifts as in any ordinary room."""
    phase_ripple_rad: float = 0.04
    etalon_before_pm2: Etalon | None = None
    etalon_after_pm2: Etalon | None = None
    amplifier_saturation: float = 0.0
    """Of an amplifier after the input filter: 0 is linear, 0.5 is half saturated and 1 holds its output."""
    most_extra_gain: float = 10.0
    """That amplifier runs out of gain at so many times that with the input filter open."""
    broadband: float = 0.0
    """The share of that amplifier's output, with the input filter open, that is spread over the C band."""

    input_width_ghz: float = 12.0
    readout_width_ghz: float = 8.0
    input_offset_ghz: float = 0.0
    readout_offset_ghz: float = 0.0
    reversed_phase: bool = False
    attenuation_error: float = 0.0
    """With 0.1, a filter gives 33 dB for 30."""
    attenuation_bend: float = 0.0
    """With 0 that error is the same share of every attenuation. With 1 the share grows from nothing."""
    rad_per_db: float = 0.0
    block_db: float = 50.0
    ripple_db: float = 0.1
    upload_scatter_db: float = 0.0
    """The r.m.s. by which each line's loss differs from one upload to the next, in each filter."""
    settle_s: float = 0.5
    late_uploads: float = 0.0
    """The share of the readout filter's uploads that are not yet in force when they are read."""

    light_v: float = 2.0
    """What the first photodiode reads with both filters open."""
    dark_v: tuple[float, ...] = (0.004, -0.003, 0.006, 0.002)
    rail_v: float = 5.0
    droop: float = 0.005
    """The share of its gain that a photodiode has lost at full light."""
    noise: float = 0.001
    """The r.m.s. of one reading, as a share of it."""
    noise_floor_v: float = 2e-5
    daq_step_v: float = 0.0
    """One step of the converter, which also has half a step of noise."""
    spikes: float = 0.0
    """The share of the readings in which one photodiode gains 5 to 40 % of the full comb."""

    room: float = 1.0
    """The size of every change with time: 1 is an ordinary room, and 0 a still one."""

    @property
    def told(self) -> dict[str, object]:
        """The only settings that a config is given."""
        return {
            "bench.rf.frequency_ghz": self.frequency_ghz,
            "bench.laser_thz": self.laser_thz,
            "bench.readout_filter.ports": list(self.ports),
        }


@dataclass(frozen=True)
class Fault:
    """What is wrong with a bench at one moment. The default is nothing."""

    light: float = 1.0
    """The share of the laser's power that is left."""
    pm1_db: float = 0.0
    pm2_db: float = 0.0
    theta_rad: float = 0.0
    laser_ghz: float = 0.0
    swapped_photodiodes: bool = False
    clips_at: float = math.inf
    """Readings go no higher than this share of `light_v`, and the driver does not notice."""


NO_FAULT = Fault()
BROKEN = {
    "no light": Fault(light=0.0),
    "no RF on PM1": Fault(pm1_db=-math.inf),
    "no RF on PM2": Fault(pm2_db=-math.inf),
    "no RF": Fault(pm1_db=-math.inf, pm2_db=-math.inf),
    "swapped photodiodes": Fault(swapped_photodiodes=True),
    "clipping": Fault(clips_at=0.6),
}

_TWELVE_BITS_V = 20 / 2**12
_FLAWS = {
    "plain": {},
    "wide filters": {"input_width_ghz": 20.0, "readout_width_ghz": 10.0},
    "1 % noise": {"noise": 0.01},
    "3 % noise": {"noise": 0.03},
    "12-bit DAQ": {"daq_step_v": _TWELVE_BITS_V, "light_v": 1.0},
    "half-saturated EDFA": {"amplifier_saturation": 0.5, "broadband": 0.01},
    "constant-power EDFA": {"amplifier_saturation": 1.0, "broadband": 0.03},
    "weak axis": {"weak_axis": 0.05},
    "data-sheet filters": {
        "attenuation_error": 0.1,
        "rad_per_db": 0.02,
        "block_db": 35.0,
        "upload_scatter_db": 0.05,
    },
    "a little of each": {
        "input_width_ghz": 16.0,
        "readout_width_ghz": 9.0,
        "noise": 0.003,
        "daq_step_v": 20 / 2**16,
        "amplifier_saturation": 0.2,
        "broadband": 0.005,
        "weak_axis": 0.02,
        "attenuation_error": 0.03,
        "rad_per_db": 0.005,
        "block_db": 40.0,
        "upload_scatter_db": 0.01,
    },
    "spikes": {"spikes": 1 / 300},
    "late uploads": {"late_uploads": 1 / 100},
}


def _on_a_first_day(number: int, flaws: dict[str, object]) -> Properties:
    """Returns the paper's bench with these flaws, its depths 2 to 5 % off, and any θ."""
    rng = np.random.default_rng([number, *b"first day"])
    off = rng.uniform(0.02, 0.05, 2) * rng.choice([-1, 1], 2)
    paper = Properties(**flaws)
    return replace(
        paper,
        m1=paper.m1 * float(1 + off[0]),
        m2=paper.m2 * float(1 + off[1]),
        theta_rad=rng.uniform(-math.pi, math.pi),
    )


DESIGN_BENCHES: dict[str, Properties] = {
    name: _on_a_first_day(number, flaws) for number, (name, flaws) in enumerate(_FLAWS.items())
}

_COMBS = {
    "intensity modulator": {"mach_zehnder": MachZehnder()},
    "intensity modulator, ill set": {"mach_zehnder": MachZehnder(1.9, 1.2, 2.5)},
    "unmodulated light": {"unmodulated": 0.15},
    "bright EDFA": {"amplifier_saturation": 1.0, "broadband": 0.03, "most_extra_gain": 20.0},
}
OTHER_COMBS = {
    name: _on_a_first_day(100 + number, each) for number, (name, each) in enumerate(_COMBS.items())
}
"""Benches that are not built as the paper's is, and that labelm's model covers all the same."""

BEYOND_THE_MODEL = {
    "Kerr fibre": Properties(m2=0.0, kerr_rad=2.0),
    "soliton comb": Properties(soliton_lines=5.0, theta_rad=0.4),
}


def random_bench(seed: int) -> Properties:
    """Returns a bench that has each flaw by chance, at any size up to that of the design's benches."""
    rng = np.random.default_rng([seed, *b"random bench"])

    def sometimes(chance: float, **flaw: object) -> dict[str, object]:
        return flaw if rng.random() < chance else {}

    def angle() -> float:
        return rng.uniform(-math.pi, math.pi)

    def etalon() -> Etalon:
        return Etalon(rng.uniform(0.005, 0.03), rng.uniform(25, 250), angle())  # 0.1 to 0.5 dB of fringes

    frequency_ghz = round(rng.uniform(14, 20), 4)
    light_v = rng.uniform(1, 4)
    return Properties(
        frequency_ghz=frequency_ghz,
        laser_thz=round(rng.uniform(192.5, 195), 4),
        ports=[(1, 2), (1, 2), (1, 2), (1, 2, 3), (1, 2, 3, 4)][rng.integers(5)],
        m1=rng.uniform(4, 10),
        m2=rng.uniform(1.2, 3),
        theta_rad=angle(),
        epsilon=rng.uniform(0, 0.08),
        phi_rad=angle(),
        epsilon2=rng.uniform(0, 0.03),
        phi2_rad=angle(),
        compression1=rng.uniform(0.05, 0.5),
        compression2=rng.uniform(0, 0.2),
        residual_am=rng.uniform(-0.02, 0.02),
        laser_offset_ghz=rng.uniform(-1.5, 1.5),
        input_offset_ghz=rng.uniform(-1, 1),
        readout_offset_ghz=rng.uniform(-1, 1),
        input_width_ghz=rng.uniform(10, 20),
        readout_width_ghz=rng.uniform(7, 10),
        reversed_phase=bool(rng.integers(2)),
        settle_s=rng.uniform(0.3, 0.5),
        light_v=light_v,
        dark_v=tuple(rng.normal(0, 0.01, 4).tolist()),
        noise_floor_v=10 ** rng.uniform(-5, -3.7),
        **sometimes(0.5, noise=0.001 * 30 ** rng.random()),
        **sometimes(0.3, daq_step_v=20 / 2 ** int(rng.choice([12, 14, 16]))),
        **sometimes(0.4, amplifier_saturation=rng.uniform(0.1, 1), broadband=rng.uniform(0.002, 0.03)),
        **sometimes(0.5, weak_axis=rng.uniform(0.005, 0.05)),
        **sometimes(
            0.6,
            attenuation_error=rng.uniform(-0.1, 0.1),
            attenuation_bend=rng.random(),
            rad_per_db=rng.uniform(-0.02, 0.02),
            block_db=rng.uniform(35, 50),
            upload_scatter_db=0.005 * 10 ** rng.random(),
        ),
        **sometimes(0.3, etalon_before_pm2=etalon()),
        **sometimes(0.3, etalon_after_pm2=etalon()),
        **sometimes(0.3, droop=rng.uniform(0.01, 0.05)),
        **sometimes(0.25, fibre_m=rng.uniform(25, 100)),
    )
