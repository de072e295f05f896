"""Proving with light that the bench can give a valid measurement.

A check fails only for what no analysis could mend: no light, no comb, wrong wiring, clipping, or a filter
that is read before it has settled. It leans on no exact model, and fails only beyond the measured noise.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import j0

from labelm.acquisition.analyser import Analyser
from labelm.arrays import Floats
from labelm.config import FILTERS, BenchConfig
from labelm.optics import BLOCKED, LINES, NODES, OPEN, TYPICAL_NODE, Filter, Model, Notches, Setting, Settings
from labelm.optics.noise import SIGMAS, Noise
from labelm.session import Detector
from labelm.wording import signed_text

_BAND_EDGES = {2: [0], 3: [-3, 3], 4: [-6, 0, 6]}
_RAMP_LINES = 50  # a ramp of transmission over so many lines spans the nodes, with room to spare
_DIMMED = 0.8  # near enough to the full light that a photodiode which clips reads the same
_REPEATED = ("upper half", "gaps")
_UPLOADS = 3  # of each of those, which is the fewest that give a spread and show a lone bad one

_SINE = np.sin(math.pi / 3 * (LINES - 1)).round(9)
IS_GAP = _SINE == 0
WITH_GAPS = Filter.passing(1, ~IS_GAP, math.pi * (_SINE < 0))
"""Blocks every third line. Its field is a sine over the lines, which no blur can spread into the gaps."""

# What a sound bench stays within, before its noise is added.
_UNSETTLED = 0.04  # so much of the step before would be left in every reading
_UNSTEADY = 0.25  # filters repeat to a few per cent at worst
_PORT_ISOLATION = 10  # data sheets promise over 30 dB
_CLIPPED_WHEN_DIMMED = 0.86  # a photodiode that has lost a fifth of its gain at full light gives 0.84
_PARTS_OVER_WHOLE = (0.4, 1.15)  # wide filters lose light at the edges, and a bent photodiode gains
_COMB_SHIFT = 0.1  # a comb with LEAST_M1 gives this
_MIXED = 0.02  # in the gaps: a laser that is 2.5 GHz off puts up to 0.012 there, and m2 = 0.3 this much
_OFF_THE_LINES = -0.1  # the contrast of lines that lie over a quarter of their spacing off
_CENTRE_LINES = 0.7  # nearer than this, the grid's check speaks

LEAST_M1 = 0.7
"""The depth below which there is no comb to speak of."""
NO_COMB = (
    "There is no comb. Check that the laser is on, that the RF reaches the first modulator, laser_thz, "
    "and that the input filter obeys its address."
)
_SATURATED = "It is saturated. Lower the light or its gain."


@dataclass(frozen=True)
class Finding:
    """The outcome of one check. `text` says what was seen, and what that means for a run."""

    name: str
    passed: bool
    text: str
    is_warning: bool = False
    """It has passed, but the user should see to it."""


class LightChecks:
    """The steps that open a sitting, and their verdicts. The first reference comes after `settling`."""

    dark = Setting(BLOCKED, BLOCKED)

    def __init__(self, config: BenchConfig, model: Model, detector: Detector) -> None:
        self._config = config
        self._model = model
        self._ports = np.array(config.read_ports)
        self._has_photodiodes = detector is Detector.PHOTODIODES
        self._filter_roles = FILTERS if self._has_photodiodes else FILTERS[:1]
        first_port = Filter.passing(self._ports[0])
        self._whole_slots = self._whole_slot_steps()
        self._steps = self._whole_slots | self._window_steps(first_port)
        self.settings = list(self._steps.values())
        self.settings += [self._steps[name] for _ in range(_UPLOADS - 1) for name in _REPEATED]
        notches = [] if self._has_photodiodes else Notches(NODES, config.read_ports).filters
        self.notch_count = len(notches)
        """So many of `settings`, at their end, read single lines in one sweep."""
        self.settings += [Setting(OPEN, notch) for notch in notches]
        wait_s = max(each.settle_ms for each in config.filters.values()) / 1000
        self.settling = [Setting(OPEN, first_port), Setting(OPEN, first_port, wait_s=wait_s)]
        """Right after the dark step, both filters open, and are read twice."""

    @property
    def single_lines(self) -> dict[int, list[Setting]]:
        """For some lines, of which one at least is bright, the steps that find that line's middle."""
        strongest = int(LINES[self._model.comb_power(LINES).argmax()])
        return {line: self._ramps(Filter.passing(line == LINES)) for line in (strongest, 1, 0)}

    def number_the_lines(
        self, analyser: Analyser, all_light: float, read: Callable[[list[Setting]], Floats]
    ) -> None:
        """Makes the analyser count the lines as the input filter does, however far off its scale is.

        The second modulator spreads one line's light to both sides alike, so its middle is that line.
        """
        for line, settings in self.single_lines.items():
            up, down = read(settings)[:, 0]
            if up + down > TYPICAL_NODE / 3 * all_light > 0:
                analyser.renumber(round(_middle_line(up, down)) - line)
                return

    def of_whole_slots(self, shares: Floats) -> tuple[list[Setting], Floats]:
        """Returns the steps that cut no window. Those say more of a filter's width than of the comb."""
        return list(self._whole_slots.values()), shares[: len(self._whole_slots)]

    def repeats(self, shares: Floats) -> list[Floats]:
        """Returns, for each setting that was uploaded several times, what it read each time."""
        return [shares[[each is self._steps[name] for each in self.settings]] for name in _REPEATED]

    def findings(self, shares: Floats, noise: Noise) -> Iterator[Finding]:
        """Yields the verdicts on what `settings` read. None counts after one that fails."""
        read = dict(zip(self._steps, shares, strict=False))
        modelled = self._model.read(Settings.of(list(self._steps.values())))
        expected = dict(zip(self._steps, modelled, strict=True))
        yield _steadiness(self.repeats(shares), noise)
        if self._has_photodiodes:
            yield self._linearity(read, noise)
        yield _comb(read, expected, noise)
        for role in self._filter_roles:
            yield _grid(role, read[f"{role} on"][0], read[f"{role} between"][0], noise)
        yield self._centre(read["ramp up"][0], read["ramp down"][0], noise)
        yield mixing_finding(read["gaps"][0], read["gaps"][1], self._model, noise)

    def _whole_slot_steps(self) -> dict[str, Setting]:
        ports = self._ports
        band = np.digitize(LINES, _BAND_EDGES[len(ports)])
        is_node = np.isin(LINES, NODES)  # broadband light beyond the comb must not pass for one
        by_side = Filter.passing(np.where(LINES >= 0, *ports[:2]) * is_node)
        is_outer = np.abs(LINES) > 0.75 * self._model.parameters.m1
        ramp_up, ramp_down = self._ramps(OPEN)
        steps = {}
        for turn, port in enumerate(ports if self._has_photodiodes else []):
            steps[f"bands {turn}"] = Setting(OPEN, Filter.passing(np.roll(ports, turn)[band]))
            steps[f"dimmed {turn}"] = Setting(OPEN, Filter.passing(port, _DIMMED))
        return steps | {
            # For the sign of the filter's phase.
            "turned": Setting(
                Filter.passing(1, 1.0, 1.2 * LINES), Filter.passing(np.where(is_outer, *ports[:2]))
            ),
            "upper half": Setting(Filter.passing(is_node & (LINES >= 0)), by_side),
            "lower half": Setting(Filter.passing(is_node & (LINES <= 0)), by_side),
            "gaps": Setting(WITH_GAPS, Filter.passing(np.where(IS_GAP, ports[1], ports[0]) * is_node)),
            "ramp up": ramp_up,
            "ramp down": ramp_down,
        }

    def _ramps(self, input_filter: Filter) -> list[Setting]:
        ramp = np.clip(0.5 + LINES / _RAMP_LINES, 0.02, 0.98)
        return [Setting(input_filter, Filter.passing(self._ports[0], each)) for each in (ramp, ramp[::-1])]

    def _window_steps(self, first_port: Filter) -> dict[str, Setting]:
        half_ghz = self._config.rf.frequency_ghz / 2
        steps = {}
        for place, shift_ghz in (("on", 0.0), ("between", half_ghz)):
            window = replace(OPEN, window_ghz=half_ghz, shift_ghz=shift_ghz)
            steps[f"input_filter {place}"] = Setting(window, first_port)
            if self._has_photodiodes:
                steps[f"readout_filter {place}"] = Setting(OPEN, replace(window, port=first_port.port))
        return steps

    def _linearity(self, read: dict[str, Floats], noise: Noise) -> Finding:
        """A photodiode that clips hardly feels a little less light, and its parts exceed the whole."""
        turns = range(len(self._ports))
        dimmed = np.diagonal([read[f"dimmed {turn}"] for turn in turns])
        worst = int(dimmed.argmax())
        if dimmed[worst] > _CLIPPED_WHEN_DIMMED + SIGMAS * _ratio_noise(noise, _DIMMED, 1.0):
            port = _real_port(self._config, worst)
            text = f"on port {port}, {_DIMMED:.0%} of the light reads as {dimmed[worst]:.0%}"
            return Finding("linearity", False, f"{text}. {_SATURATED}")
        parts_over_whole = np.sum([read[f"bands {turn}"] for turn in turns], axis=0)
        return linearity_finding(self._config, parts_over_whole, noise)

    def _centre(self, up: float, down: float, noise: Noise) -> Finding:
        """Phase modulation leaves the light's mean frequency at the laser's."""
        off_lines = _middle_line(up, down)
        sigma_lines = _RAMP_LINES / 2 * _contrast_noise(noise, up, down)
        off_ghz = signed_text(off_lines * self._config.rf.frequency_ghz, 0)
        text = f"the comb's centre is {off_ghz} GHz from laser_thz"
        if abs(off_lines) < _CENTRE_LINES + SIGMAS * sigma_lines:
            return Finding("centre", True, f"{text}, so each feature meets the line that is planned")
        remedy = "The features meet other lines than planned. Correct laser_thz, or run `labelm calibrate`"
        return Finding("centre", True, f"{text}. {remedy}", is_warning=True)


def _middle_line(up: float, down: float) -> float:
    """Returns the light's mean place among the lines, from what a rising and a falling ramp pass of it."""
    return _RAMP_LINES / 2 * _contrast(up, down)


def wiring_findings(
    config: BenchConfig, light: Floats, sigma: Floats, detector: Detector = Detector.PHOTODIODES
) -> Iterator[Finding]:
    """Yields whether each photodiode is lit, and by its own port.

    `light` is ports × photodiodes: the readings, less the dark level, with all the light sent to one port.
    `sigma` is each photodiode's noise in the dark, in the same unit. Only a filter that comes last in the
    light's path can steer it between the photodiodes.
    """
    ports = config.readout_filter.ports
    size = np.abs(light)
    brightest, second = np.sort(size, axis=0)[[-1, -2]]
    margin = SIGMAS * np.sqrt(2) * sigma
    is_lit = brightest > _PORT_ISOLATION * np.maximum(second - margin, 0) + 2 * margin
    if detector is Detector.ANALYSER:
        remedy = "Check the laser, the fibres and spectrometer.port."
        yield _finding("light", is_lit.all(), "it sees the light", f"it sees no line. {remedy}")
        return
    dark = [str(port) for port in np.compress(~is_lit[: len(ports)], ports)]
    if len(dark) == len(ports):
        remedy = (
            "Check the laser, the fibres, the settle times, and that the filters' addresses are not swapped."
        )
    else:
        remedy = (
            f"Check that the photodiodes are on readout_filter.ports {list(ports)}. Then check that fibre "
            "and channel, and that the filters' addresses are not swapped."
        )
    what = f"the photodiode for port {' and '.join(dark)} is dark, or does not follow the readout filter"
    yield _finding("light", not dark, "every photodiode is lit", f"{what}. {remedy}")
    if len(ports) == 1:
        return

    seen = [ports[index] for index in size.argmax(axis=0)]
    if sorted(seen) == sorted(ports):
        remedy = f"readout_filter.ports is {list(ports)}: the photodiodes are swapped. Reorder it."
    else:
        remedy = (
            "Each needs a port of its own. Check the channels, and that the settle times are long enough."
        )
    text = f"the readout filter steers the light, and the photodiodes are on ports {seen}"
    yield _finding("ports", seen == list(ports), f"{text}, as the bench file says", f"{text}. {remedy}")


def linearity_finding(config: BenchConfig, parts_over_whole: Floats, noise: Noise) -> Finding:
    """Returns whether parts of the spectrum, read one by one, add up to the whole."""
    worst = int(np.abs(parts_over_whole - 1).argmax())
    ratio = parts_over_whole[worst]
    port = _real_port(config, worst)
    least, most = _PARTS_OVER_WHOLE
    passed = least < parts_over_whole.min() and ratio < most + SIGMAS * _ratio_noise(noise, 1.0, 1.0)
    text = f"on port {port}, the spectrum's parts add up to {ratio:.1%} of the whole"
    remedy = _SATURATED if ratio > 1 else "It is dark, or the light is unsteady."
    return _finding("linearity", passed, f"no photodiode clips: {text}", f"{text}. {remedy}")


def settling_finding(soon: float, late: float, late_spread: float, noise: Noise) -> Finding:
    """Returns whether the light was steady after the wait. `soon` is one reading, and `late` several."""
    share = soon / late if late > SIGMAS * noise.sigma(0.0) else 1.0
    # A filter that is late makes all other steps look noisy, but not the one that waited twice as long.
    sigma = min(float(replace(noise, upload=0.0).sigma(late)), 3 * late_spread) / max(late, 1e-9)
    shortfall = 1 - share - SIGMAS * math.sqrt(2) * sigma
    text = f"after settle_ms, the light is at {share:.0%} of what it is after twice as long"
    remedy = "A filter's settle_ms is too short. Raise it, or let `labelm calibrate` measure it"
    if _UNSETTLED / 4 < shortfall < _UNSETTLED:
        return Finding("settling", True, f"{text}. {remedy}", is_warning=True)
    return _finding(
        "settling", shortfall < _UNSETTLED, f"the filters get time enough: {text}", f"{text}. {remedy}."
    )


def _steadiness(repeats: list[Floats], noise: Noise) -> Finding:
    totals = np.sum(repeats, axis=2)
    change = float((np.ptp(totals, axis=1) / totals.max(axis=1).clip(min=1e-9)).max())
    least = float(totals.max(axis=1).min())
    sigma = _ratio_noise(replace(noise, upload=0.0), least, max(least, 1e-9))
    text = f"the same setting reads the same to {change:.1%}"
    remedy = "The light or the RF failed during the checks. See to the laser and the fibres, and start again."
    passed = change < _UNSTEADY + SIGMAS * sigma
    return _finding(
        "steadiness", passed, f"the light is steady enough for a run: {text}", f"{text}. {remedy}"
    )


def _comb(read: dict[str, Floats], expected: dict[str, Floats], noise: Noise) -> Finding:
    """With one line only, the input filter can dim the spectrum, but not move it.

    Each step is taken as a ratio of its two photodiodes, which an amplifier after that filter cannot change.
    """

    def shift(shares: dict[str, Floats]) -> float:
        return abs(_contrast(*shares["upper half"][:2]) - _contrast(*shares["lower half"][:2]))

    sigma = math.hypot(*(_contrast_noise(noise, *read[name][:2]) for name in ("upper half", "lower half")))
    is_moved = shift(read) > max(_COMB_SHIFT, SIGMAS * sigma)
    if is_moved:
        return Finding("comb", True, "there is one, and the input filter can write features on its lines")
    text = "there is none, as the bench file expects, so the features have no lines to go on"
    return _finding("comb", shift(expected) < 2 * _COMB_SHIFT, text, NO_COMB)


def _grid(role: str, on: float, between: float, noise: Noise) -> Finding:
    """A wide filter, or an amplifier after it, hides the lines. Only light between them is a fault."""
    passed = _contrast(on, between) > _OFF_THE_LINES - SIGMAS * _contrast_noise(noise, on, between)
    text = "the lines lie where this filter aims, so it can set each by itself"
    if between > 0.9 * on:
        text = "the lines are not seen to be off. A wide filter, or an amplifier after it, hides their place"
    failure = (
        f"{between:.0%} of the light passes between the lines, and only {on:.0%} on them. The lines are not "
        f"where the config says. Check laser_thz, rf.frequency_ghz, {role}.offset_ghz and the settle times, "
        "or run `labelm calibrate`."
    )
    return _finding(f"{role} grid", passed, text, failure)


def mixing_finding(on_lines: float, in_gaps: float, model: Model, noise: Noise) -> Finding:
    """Returns whether anything mixes the lines, be it a modulator or a Kerr fibre.

    `on_lines` and `in_gaps` are the shares that are read there, with `WITH_GAPS` on the input filter.
    """
    moved = (1 - _contrast(on_lines, in_gaps)) / 2
    text = f"{max(moved, 0):.0%} of the light reaches lines that the input filter has blocked"
    if moved > max(_MIXED, SIGMAS * _contrast_noise(noise, on_lines, in_gaps) / 2):
        return Finding("mixing", True, f"the nodes combine several features: {text}")
    due = (1 - j0(math.sqrt(3) * model.parameters.m2)) / 3
    failure = (
        f"the second modulator hardly mixes: {text}. Check that the RF reaches it. "
        "For a control experiment without it, add --set model.m2=0."
    )
    return _finding("mixing", due < 2 * _MIXED, f"there is none, as the bench file expects: {text}", failure)


def _real_port(config: BenchConfig, place: int) -> int:
    ports = config.readout_filter.ports
    return ports[place % len(ports)]


def _contrast(first: float, second: float) -> float:
    return float((first - second) / max(first + second, 1e-9))


def _contrast_noise(noise: Noise, first: float, second: float) -> float:
    spread = math.hypot(second * float(noise.sigma(first)), first * float(noise.sigma(second)))
    return 2 * spread / max(first + second, 1e-9) ** 2


def _ratio_noise(noise: Noise, above: float, below: float) -> float:
    return math.hypot(float(noise.sigma(above)), above / below * float(noise.sigma(below))) / below


def _finding(name: str, passed: object, if_passed: str, if_failed: str) -> Finding:
    return Finding(name, bool(passed), if_passed if passed else if_failed)
