"""Finding a rough model with no guess. Bessel functions make many false minima, but only by their fringes.

A spectrum's variance gives a depth. From there the modulators are fitted to the spectra's shapes, which no
amplifier changes: first blurred, and then sharp. The amplifier is then found from their sizes.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.optics.fitting import Fit, Observed, Refinement, Unknowns
from labelm.optics.lines import NODES
from labelm.optics.model import Model
from labelm.optics.noise import Noise
from labelm.optics.parameters import MODULATORS, PARAMETERS, USUAL_ERRORS, without
from labelm.optics.setting import OPEN, Filter
from labelm.optics.survey import Survey

SHAPE = {
    name: error
    for name, error in USUAL_ERRORS.items()
    if name in (*MODULATORS, "unmodulated", "dispersion_rad", "input_filter.width_ghz")
}
"""The parameters that give a spectrum its shape, with their usual errors."""

_SHARES_OF_A_TURN = (np.arange(6) + 0.5) / 6  # the starts of θ
_USUAL_M2 = 2.0  # from here, the fit reaches any depth from 0.5 to 4
_SATURATIONS = (0.0, 0.3, 0.6, 0.8, 0.9, 1.0)
_RESERVES_DB = (6.0, 9.0, 12.0, 16.0, 22.0)
_BROADBANDS = (0.0, 0.01, 0.03)

_BLURRED_LINES = 1.2  # smooths out the fringes
_SHARP_LINES = 0.1  # as good as no blur
_CLEARLY_RIGHT = 0.06  # as a relative norm: a false minimum misses the shapes by more
_MORE_FOR_EACH_START = 0.003  # a true minimum may miss by more too, and then no further start does better
_ROUGH_TOLERANCE = 0.05  # these fits only have to reach the right valley

# What the lines' own losses and phases, which a rough model lacks, do to a reading.
_RIPPLE = 0.04
_RIPPLE_FLOOR = 1e-3


def rough_model(start: Model, survey: Survey, noise: Noise) -> Model:
    """Returns `start` with the modulators and the amplifier that a survey shows.

    The survey must hold the nodes under several input filters. One is open, and one passes little light.
    """
    with_modulators = _find_modulators(start, *survey.spectra(), noise)
    return _find_amplifier(with_modulators, survey, noise)


def rough_noise(shares: Floats, noise: Noise) -> Floats:
    """Returns how far each reading may be from a model that knows nothing of single lines."""
    return np.asarray(np.hypot(noise.sigma(shares), np.hypot(_RIPPLE * shares, _RIPPLE_FLOOR)))


def depth_of(shape: Floats, lines: Ints) -> float:
    """Returns the depth of the phase modulator that gives these shares their variance, which is m²/2."""
    return math.sqrt(2 * max(float(shape @ lines**2 - (shape @ lines) ** 2), 0.0))


def as_shapes(power: Floats) -> Floats:
    """Returns each spectrum of … × lines as shares of its sum."""
    return np.asarray(power / np.maximum(power.sum(axis=-1, keepdims=True), 1e-12))


def fits_to_shapes(
    starts: Iterable[Model],
    shapes: Floats,
    sigma: Floats,
    predict: Callable[[Model], Floats],
    priors: Mapping[str, float],
) -> Iterator[Fit]:
    """Yields two fits from each start: a direct one, and one by way of the blurred shapes.

    `shapes` are spectra × lines, and `predict` gives them for a model.
    """
    places = np.arange(shapes.shape[-1])

    def refined(model: Model, blur_lines: float, priors: Mapping[str, float]) -> Fit:
        blur = as_shapes(np.exp(-(((places - places[:, None]) / blur_lines) ** 2) / 2))
        observed = Observed(
            np.ravel(shapes @ blur), np.ravel(sigma) * blur.max(), lambda each: np.ravel(predict(each) @ blur)
        )
        unknowns = _not_negative(Unknowns.parameters(model, priors), model)
        return Refinement(model, observed, unknowns, robust=False).solve(tolerance=_ROUGH_TOLERANCE)

    # Blurred, dispersion can pass for θ, and would lead the fit into a false minimum.
    without_dispersion = {name: error for name, error in priors.items() if name != "dispersion_rad"}
    for start in starts:
        yield refined(start, _SHARP_LINES, priors)
        yield refined(refined(start, _BLURRED_LINES, without_dispersion).model, _SHARP_LINES, priors)


def with_intensity_modulator(model: Model, phase_rad: float) -> Model:
    """Returns a start for a flattened comb. A fit from no such modulator may not know which way to go."""
    return model.changed(im_swing_rad=math.pi / 2, im_phase_rad=phase_rad)


def _find_modulators(start: Model, inputs: list[Filter], spectra: Floats, noise: Noise) -> Model:
    fields = np.array([np.sqrt(each.transmission(1)) * np.exp(1j * each.phase_rad) for each in inputs])
    totals = np.maximum(spectra.sum(axis=1, keepdims=True), noise.sigma(0.0))
    shapes = spectra / totals
    sigma = np.hypot(noise.sigma(spectra) / totals, _RIPPLE / math.sqrt(len(NODES)) / 2)

    def predict(model: Model) -> Floats:
        return as_shapes(model.light(model.passed(fields))[:, NODES - model.lines[0]])

    # Both modulators together have about the depth m1 + m2·cos θ.
    joint = depth_of(shapes[inputs.index(OPEN)], NODES)
    # Without phase, a bench and its mirror image read the same, so half a turn holds every θ.
    turn_rad = math.tau if fields.imag.any() else math.pi
    starts = [
        start.changed(
            m1=abs(joint - _USUAL_M2 * math.cos(theta_rad)), m2=_USUAL_M2, theta_rad=theta_rad, epsilon=0.0
        )
        for theta_rad in (turn_rad * _SHARES_OF_A_TURN).tolist()
    ]
    starts.sort(key=lambda each: float(np.linalg.norm(np.cumsum(predict(each) - shapes, axis=1))))
    flattened = [
        with_intensity_modulator(each, phase_rad) for each in starts[:2] for phase_rad in (0.0, math.pi)
    ]
    # With the rare effects free, a fit may stray from a start that would have led to a plain bench.
    usual = {name: error for name, error in SHAPE.items() if not PARAMETERS[name].traits.only_if_seen}
    fits = itertools.chain(
        fits_to_shapes(starts, shapes, sigma, predict, usual),
        fits_to_shapes(starts + flattened, shapes, sigma, predict, SHAPE),
    )
    misses = {}
    for number, fit in enumerate(fits):
        misses[fit.model] = float(np.linalg.norm(fit.misses) / np.linalg.norm(shapes))
        if min(misses.values()) < _CLEARLY_RIGHT + number * _MORE_FOR_EACH_START:
            break
    return min(misses, key=misses.__getitem__)


def _not_negative(unknowns: Unknowns, model: Model) -> Unknowns:
    """A negative depth would be the same bench at another θ, and a filter cannot be sharper than sharp."""
    lowest = unknowns.lowest.copy()
    for name in {"m1", "m2", "input_filter.width_ghz"} & set(unknowns.names):
        lowest[unknowns.names.index(name)] = min(-PARAMETERS[name].value_in(model.parameters), -1e-9)
    return replace(unknowns, lowest=lowest)


def _find_amplifier(model: Model, survey: Survey, noise: Noise) -> Model:
    shares = survey.shares[survey.is_lit]
    sigma = rough_noise(shares, noise)

    def miss(each: Model) -> float:
        """A reading that is far off, as a dim one may be, must not decide alone."""
        return float(np.log1p(((survey.predict(each) - shares) / sigma) ** 2).sum())

    unlimited = without(model, ["amplifier_reserve_db"])
    best = min((unlimited.changed(amplifier_saturation=each) for each in _SATURATIONS), key=miss)
    if not best.parameters.amplifier_saturation:
        return best
    limited = (
        best.changed(amplifier_saturation=saturation, amplifier_reserve_db=reserve_db, broadband=broadband)
        for saturation, reserve_db, broadband in itertools.product(_SATURATIONS, _RESERVES_DB, _BROADBANDS)
        if 1 - saturation * (1 - broadband) < 10 ** (-reserve_db / 10)  # or else it never runs out of gain
    )
    return min((best, *limited), key=miss)
