"""Prove with light that the bench is wired and tuned as the config says."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from labelm.acquisition.references import Reference
from labelm.arrays import Floats
from labelm.config import BenchConfig
from labelm.optics import BLOCKED, LINES, OPEN, Filter, Model, Setting, Settings

_BAND_EDGES = {2: [0], 3: [-3, 3], 4: [-6, 0, 6]}
_RAMP_LINES = 50


@dataclass(frozen=True)
class Finding:
    name: str
    passed: bool
    text: str


class LightChecks:
    """The steps that open a sitting, and their verdicts. The first reference comes after `settling`."""

    dark = Setting(BLOCKED, BLOCKED)

    def __init__(self, config: BenchConfig, model: Model) -> None:
        self._config, self._model = config, model
        self._ports = ports = np.array(config.readout_filter.ports)
        first = Filter.passing(ports[0])
        band = np.digitize(LINES, _BAND_EDGES[len(ports)])
        strongest = LINES[model.comb_power(LINES).argmax()] == LINES
        ramp = np.clip(0.5 + LINES / _RAMP_LINES, 0.02, 0.98)
        window_ghz, between_ghz = config.rf.frequency_ghz / 2, config.rf.frequency_ghz / 2
        self._settings = {
            **{f"band {n}": (OPEN, Filter.passing(np.roll(ports, n)[band])) for n in range(len(ports))},
            "turned": (  # for the sign of the filter's phase
                Filter.passing(1, 1.0, 1.2 * LINES),
                Filter.passing(np.where(np.abs(LINES) > 0.75 * model.parameters.m1, *ports[:2])),
            ),
            "line 0": (Filter.passing(LINES == 0), first),
            "mixed": (Filter.passing(strongest), Filter.passing(np.where(strongest, *ports[:2]))),
            "ramp up": (OPEN, Filter.passing(ports[0], ramp)),
            "ramp down": (OPEN, Filter.passing(ports[0], ramp[::-1])),
            "input_filter on": (replace(OPEN, window_ghz=window_ghz), first),
            "input_filter between": (replace(OPEN, window_ghz=window_ghz, shift_ghz=between_ghz), first),
            "readout_filter on": (OPEN, replace(first, window_ghz=window_ghz)),
            "readout_filter between": (OPEN, replace(first, window_ghz=window_ghz, shift_ghz=between_ghz)),
        }
        self.settings = [Setting(*filters) for filters in self._settings.values()]
        wait_s = max(config.input_filter.settle_ms, config.readout_filter.settle_ms) / 1000
        self.settling = [Setting(OPEN, first), Setting(OPEN, first, wait_s=wait_s)]
        """Right after the dark step, both filters open, and are read twice."""

    def of_whole_slots(self, shares: Floats) -> tuple[list[Setting], Floats]:
        """Without the steps that cut a window, which say more of a filter's width than of the comb."""
        return self.settings[:-4], shares[:-4]

    def findings(self, settling: Floats, reference: Reference, raw: Floats) -> list[Finding]:
        """Up to the first that fails, since later ones would only mislead."""
        found = []
        for finding in chain([self._settled(settling - reference.dark)], self._judge(reference, raw)):
            found.append(finding)
            if not finding.passed:
                break
        return found

    def _settled(self, light: Floats) -> Finding:
        (soon, late), noise = np.abs(light[:, 0]), np.abs(light[:, 1:]).max()
        share = soon / late if late > 30 * noise else 1.0
        return _finding(
            "settling",
            share > 0.96,
            f"after settle_ms, the light is at {share:.0%} of what it is after twice as long",
            "A filter's settle_ms is too short. Raise it, or let `labelm calibrate` measure it.",
        )

    def _judge(self, reference: Reference, raw: Floats) -> Iterator[Finding]:
        yield from wiring_findings(self._config, reference.light[: len(self._ports)])
        read = dict(zip(self._settings, reference.shares(raw), strict=True))
        expected = dict(zip(self._settings, self._model.read(Settings.of(self.settings)), strict=True))
        yield linearity_finding(
            self._config, np.sum([read[f"band {n}"] for n in range(len(self._ports))], axis=0)
        )

        carrier = read["line 0"][0]
        yield _finding(
            "comb",
            carrier < expected["line 0"][0] + 0.3,
            f"line 0 keeps {carrier:.0%} of the light",
            "There is no comb. Check that the RF is on and reaches the first modulator, and that the input "
            "filter obeys its address.",
        )
        for role in ("input_filter", "readout_filter"):
            on, between = read[f"{role} on"][0], read[f"{role} between"][0]
            yield _finding(
                f"{role} grid",
                on > between,
                f"{on:.0%} of the light passes on the lines, {between:.0%} between them",
                "The lines are not where the config says. Check laser_thz, rf.frequency_ghz, "
                f"{role}.offset_ghz and the settle times, or run `labelm calibrate`.",
            )
        # Phase modulation leaves the light's mean frequency at the laser's.
        up, down = read["ramp up"][0], read["ramp down"][0]
        off_lines = _RAMP_LINES / 2 * (up - down) / (up + down)
        yield _finding(
            "centre",
            abs(off_lines) < 0.7,
            f"the comb's centre is {off_lines * self._config.rf.frequency_ghz:+.0f} GHz from laser_thz",
            "Correct laser_thz, or run `labelm calibrate`. If the figure changes from try to try, the "
            "readings are too noisy: integrate for longer.",
        )
        moved = read["mixed"][1] / max(read["mixed"][:2].sum(), 1e-9)
        due = expected["mixed"][1] / expected["mixed"].sum()
        yield _finding(
            "mixing",
            moved > due / 4 - 0.02,
            f"the second modulator moves {moved:.0%} of a line's light to other lines, the model {due:.0%}",
            "Check that the RF reaches it.",
        )


def wiring_findings(config: BenchConfig, light: Floats) -> Iterator[Finding]:
    """`light` is ports × photodiodes: the readings, less the dark level, with all the light sent to one port.

    Only a filter that comes last in the light's path can steer it between the photodiodes.
    """
    ports = config.readout_filter.ports
    size = np.abs(light)
    brightest, second = np.sort(size, axis=0)[[-1, -2]]
    dark = [str(port) for port, lit in zip(ports, brightest > 10 * second, strict=True) if not lit]
    if len(dark) == len(ports):
        mend = (
            "Check the laser, the fibres, the settle times, and that the filters' addresses are not swapped."
        )
    else:
        mend = "Check that fibre and channel, and that the filters' addresses are not swapped."
    what = f"the photodiode for port {' and '.join(dark)} is dark, or does not follow the readout filter"
    yield _finding("light", not dark, what if dark else "every photodiode is lit", mend)
    seen = [ports[index] for index in size.argmax(axis=0)]
    yield _finding(
        "ports",
        seen == list(ports),
        f"the readout filter steers the light, and the photodiodes are on ports {seen}",
        f"readout_filter.ports says {list(ports)}: the photodiodes are swapped. Reorder it, or the channels."
        if sorted(seen) == sorted(ports)
        else "Each needs a port of its own. Check the channels, and that the settle times are long enough.",
    )


def linearity_finding(config: BenchConfig, parts_over_whole: Floats) -> Finding:
    """Parts of the spectrum, read one by one, add up to the whole, unless the whole was clipped."""
    worst = int(np.abs(parts_over_whole - 1).argmax())
    ratio, port = parts_over_whole[worst], config.readout_filter.ports[worst]
    mend = (
        "It is saturated. Lower the light or its gain."
        if ratio > 1
        else "It is dark, or the light is unsteady."
    )
    text = f"on port {port}, the spectrum's parts add up to {ratio:.1%} of the whole"
    return _finding(
        "linearity", bool(np.all((parts_over_whole > 0.4) & (parts_over_whole < 1.05))), text, mend
    )


def _finding(name: str, passed: bool, text: str, mend: str) -> Finding:
    return Finding(name, bool(passed), text if passed else f"{text}. {mend}")
