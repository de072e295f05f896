"""Finding a rough model of a bench with no guess. Bessel functions make many false minima, so this searches.

The modulators are found from the shapes of some spectra, which no amplifier changes. The amplifier is then
found from their sizes.
"""

import itertools
import math
from dataclasses import replace

import numpy as np

from labelm.arrays import Complexes, Floats, Ints
from labelm.optics.fitting import Fit, Observed, Refinement, Unknowns
from labelm.optics.lines import NODES
from labelm.optics.model import Model
from labelm.optics.noise import Noise
from labelm.optics.parameters import MODULATORS, PARAMETERS, USUAL_ERRORS, without
from labelm.optics.setting import Filter
from labelm.optics.survey import Survey

SHAPE = {
    name: error
    for name, error in USUAL_ERRORS.items()
    if name in (*MODULATORS, "dispersion_rad", "input_filter.width_ghz")
}
"""The parameters that give a spectrum its shape, with their usual errors."""

# The grids are finer than the valleys between the false minima of a blurred spectrum.
_M1S = np.arange(0.25, 14.5, 0.5)
_M2S = np.arange(0.2, 5.5, 0.45)
_THETAS_RAD = (np.arange(12) + 0.5) * math.tau / 12
_SATURATIONS = (0.0, 0.3, 0.6, 0.8, 0.9, 1.0)
_RESERVES_DB = (6.0, 9.0, 12.0, 16.0, 22.0)

_BLUR_LINES = 1.2  # smooths out the fringes, which the harmonic and the fibre move
_STARTS = 10  # the best point of the grid may lie in the wrong valley
_APART = 1.2  # in m1, m2 and rad together: nearer starts end in the same valley
_CLEARLY_RIGHT = 0.1  # a false minimum misses the shapes by more than this, as a relative norm
_ROUGH_TOLERANCE = 0.02  # these fits only have to reach the right valley

# What the lines' own losses and phases, which a rough model lacks, do to a reading.
_RIPPLE = 0.04
_RIPPLE_FLOOR = 1e-3


def rough_model(start: Model, survey: Survey, noise: Noise) -> Model:
    """Returns `start` with the modulators and the amplifier that a survey shows.

    The survey must hold the nodes under several input filters, of which one passes little light.
    """
    with_modulators = _find_modulators(start, *survey.spectra(), noise)
    return _find_amplifier(with_modulators, survey, noise)


def rough_noise(shares: Floats, noise: Noise) -> Floats:
    """Returns how far each reading may be from a model that knows nothing of single lines."""
    return np.asarray(np.hypot(noise.sigma(shares), np.hypot(_RIPPLE * shares, _RIPPLE_FLOOR)))


def _find_modulators(start: Model, inputs: list[Filter], spectra: Floats, noise: Noise) -> Model:
    fields = np.array([np.sqrt(each.transmission(1)) * np.exp(1j * each.phase_rad) for each in inputs])
    totals = np.maximum(spectra.sum(axis=1, keepdims=True), noise.sigma(0.0))
    shapes = spectra / totals
    sigma = np.hypot(noise.sigma(spectra) / totals, _RIPPLE / math.sqrt(len(NODES)) / 2)
    blur = np.exp(-(((NODES - NODES[:, None]) / _BLUR_LINES) ** 2) / 2)
    blur /= blur.sum(axis=0)

    def refined(model: Model, smoothing: Floats) -> Fit:
        def predict(each: Model) -> Floats:
            return np.ravel(_shapes(each.hidden_fields(fields)) @ smoothing)

        observed = Observed(np.ravel(shapes @ smoothing), np.ravel(sigma) * smoothing.max(), predict)
        unknowns = _not_negative(Unknowns.parameters(model, SHAPE), model)
        return Refinement(model, observed, unknowns, robust=False).solve(tolerance=_ROUGH_TOLERANCE)

    fits = []
    for model in _best_of_the_grid(start, fields, shapes @ blur, blur):
        fits.append(refined(refined(model, blur).model, np.eye(len(NODES))))
        if np.linalg.norm(fits[-1].misses) < _CLEARLY_RIGHT * np.linalg.norm(shapes):
            break
    return min(fits, key=lambda fit: float(np.linalg.norm(fit.misses))).model


def _best_of_the_grid(start: Model, fields: Complexes, blurred: Floats, blur: Floats) -> list[Model]:
    """Returns the best few points, none near another. The start is one of them, for a depth off the grid."""
    m1s = np.append(_M1S, start.parameters.m1)
    m2s = np.append(_M2S, start.parameters.m2)
    # Without phase, a bench and its mirror image read the same.
    thetas_rad = _THETAS_RAD if fields.imag.any() else _THETAS_RAD[math.pi > _THETAS_RAD]
    plain = start.changed(epsilon=0.0, m1=m1s.max(), m2=m2s.max())
    lines = np.arange(2 * NODES[0], 2 * NODES[-1] + 1)  # PM2 brings no light to the nodes from further out
    passed = plain.passed(fields)[:, lines - plain.lines[0]]
    combs = _sidebands(m1s, lines)
    orders = NODES - lines[:, None]
    into_pm2 = (combs[:, None] * passed).reshape(-1, len(lines)).astype(np.complex64)

    misses = np.empty((len(m1s), len(m2s), len(thetas_rad)))
    for number, theta_rad in enumerate(thetas_rad):
        mixing = _sidebands(m2s, orders) * np.exp(-1j * theta_rad * orders)
        shapes = _shapes(into_pm2 @ mixing.astype(np.complex64)) @ blur.astype(np.float32)
        apart = shapes.reshape(len(m2s), len(m1s), -1) - blurred.ravel()
        misses[..., number] = np.sum(apart**2, axis=2).T

    points = np.array(list(itertools.product(m1s, m2s, thetas_rad)))[np.argsort(misses, axis=None)]
    best = []
    for _ in range(_STARTS):
        m1, m2, theta_rad = points[0].tolist()
        best.append(plain.changed(m1=m1, m2=m2, theta_rad=theta_rad))
        points = points[np.abs(points - points[0]).sum(axis=1) > _APART]
    return best


def _sidebands(depths: Floats, orders: Ints) -> Complexes:
    """A perfect modulator's field on these orders, for each depth, along a new first axis."""
    t = np.linspace(0, math.tau, 256, endpoint=False)
    return np.fft.ifft(np.exp(1j * depths[:, None] * np.cos(t)))[:, orders]


def _shapes(fields: Complexes) -> Floats:
    power = fields.real**2 + fields.imag**2
    return np.asarray(power / np.maximum(power.sum(axis=-1, keepdims=True), 1e-12))


def _not_negative(unknowns: Unknowns, model: Model) -> Unknowns:
    """A negative depth would be the same bench at another θ, and a filter cannot be sharper than sharp."""
    lowest = unknowns.lowest.copy()
    for name in ("m1", "m2", "input_filter.width_ghz"):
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
        best.changed(amplifier_saturation=saturation, amplifier_reserve_db=reserve_db)
        for saturation, reserve_db in itertools.product(_SATURATIONS, _RESERVES_DB)
        if 1 - saturation < 10 ** (-reserve_db / 10)  # or else it never runs out of gain
    )
    return min((best, *limited), key=miss)
