"""With the RF off the light is one line. A filter's edge, moved across it, finds it and shows its blur.

An amplifier that saturates makes a half-closed input filter look open, and so moves the edge. It moves an
edge that faces the other way as far to the other side, so both are read. If its own light hides the edge,
the readout filter passes only the band that is searched.
"""

import numpy as np
from scipy.optimize import OptimizeResult, least_squares
from scipy.special import ndtr

from labelm.arrays import Bools, Floats
from labelm.optics import BLOCKED, LINES, OPEN, WIDTH_PER_SIGMA, Filter
from labelm.optics.model import amplifier_gain
from labelm.optics.noise import SIGMAS
from labelm.procedures.calibration.levels import Levels
from labelm.procedures.calibration.raw_steps import RawSteps, spoilt
from labelm.session import layout
from labelm.session.layout import Edge
from labelm_drivers.profile import BLOCKED_FIELD

SEARCH_GHZ = 256  # about 2 nm to each side, which eight halvings bring down to the filter's grid
_ACROSS_GHZ = np.array([-12, -8, -5, -3, -1, 0, 1, 3, 5, 8, 12])  # spans a blur of the usual width
_BACK_GHZ = np.array([-20, -13, -7, -2, 3])  # where the other edge may lie, with any amplifier
_BRIGHT = 0.4  # of the light, with the input filter blocked: with more, an edge is a small step
_BEYOND_GHZ = 30  # a readout filter's blur and offset do not reach so far
_SHAPE_ERROR = 0.02  # of the light: no real edge is quite Gaussian, and uploads scatter
_HALF_A_ROW_GHZ = 0.5  # the halvings alone place the laser this well

# The fit's numbers: the laser and the width in GHz, the light, then an amplifier's saturation, reserve in dB
# and broadband light. It starts with no amplifier, and with two that hold their output.
_STARTS = (
    [0.0, 10.0, 1.0, 0.0, 20.0, 0.0],
    [-5.0, 12.0, 1.0, 0.95, 10.0, 0.01],
    [-8.0, 15.0, 1.0, 0.99, 15.0, 0.02],
)
_BOUNDS = ([-15.0, 0.1, 0.5, -0.2, 3.0, -0.1], [3.0, 40.0, 2.0, 1.0, 40.0, 0.3])
_NO_MATTER = 1e-4  # a pull towards the start, which holds what the readings do not show


def measure_edge(steps: RawSteps, role: str, levels: Levels) -> Edge:
    """Returns where the laser lies on this filter's frequency scale, and how wide the filter's blur is."""

    def read(name: str, filters: list[Filter]) -> Floats:
        pairs = [steps.only(role, each) for each in filters]
        return levels.shares(steps.read(name, pairs, is_optional=name != "laser"))[:, 0]

    def edges(is_open: Bools, edges_ghz: Floats) -> list[Filter]:
        return [steps.with_border_at(role, Filter.passing(is_open), each) for each in edges_ghz.tolist()]

    if role == "input_filter":  # as it was, if this stage is repeated
        steps.behind_the_input = steps.opens[0][1]
    blocked = read("laser blocked", [BLOCKED])  # which an amplifier's own light keeps above 0
    in_band = 1.0
    if blocked[0] > _BRIGHT:
        is_near = np.abs(LINES) * steps.config.rf.frequency_ghz < SEARCH_GHZ + _BEYOND_GHZ
        steps.behind_the_input = Filter.passing(is_near * steps.ports[0])
        everywhere = blocked[0]
        blocked = read("laser blocked", [BLOCKED])
        in_band = blocked[0] / everywhere
    floor = np.nan_to_num(blocked[0])
    # An edge lies between two rows of the 1 GHz grid. Right on the laser it passes half the field.
    edge_ghz = round(steps.config.grid(getattr(steps.config, role)).laser_ghz) + _HALF_A_ROW_GHZ
    reach_ghz = SEARCH_GHZ // 2
    while reach_ghz:
        is_below = read("laser", edges(LINES >= 0, np.array([edge_ghz])))[0] > floor + (1 - floor) / 4
        edge_ghz += reach_ghz if is_below else -reach_ghz
        reach_ghz //= 2
    across = read("laser", [*edges(LINES >= 0, edge_ghz + _ACROSS_GHZ), OPEN])
    back = read("laser from below", edges(LINES < 0, edge_ghz + _BACK_GHZ))

    shares = np.concatenate([across, back, blocked])
    fit = min((_fit(shares, in_band, np.array(start)) for start in _STARTS), key=lambda each: each.cost)
    allowed = SIGMAS * np.hypot(levels.noise.sigma(shares), _SHAPE_ERROR)
    if (np.abs(fit.fun[: len(shares)]) > allowed).any():
        raise spoilt(
            f"{role} finds no single line within {SEARCH_GHZ} GHz of laser_thz. Check laser_thz, that the "
            "laser is on and steady, and that the RF is really off."
        )
    laser_off_ghz, width_ghz = fit.x[:2]
    variance = 2 * fit.cost / (len(fit.fun) - len(fit.x))
    error_ghz = min(float(np.sqrt(variance) * np.linalg.norm(np.linalg.pinv(fit.jac)[0])), _HALF_A_ROW_GHZ)
    edge = Edge(edge_ghz + laser_off_ghz, width_ghz, error_ghz)
    return steps.station.decide(layout.EDGE.of(role), lambda: edge)


def _fit(shares: Floats, in_band: float, start: Floats) -> OptimizeResult:
    """`shares` are those across the edge, the open one, those from below, and the blocked one.

    `in_band` is the share of the broadband light that reaches the detector.
    """

    def misses(guess: Floats) -> Floats:
        laser_off_ghz, width_ghz, light, saturation, reserve_db, broadband = guess
        depth_ghz = np.hstack([laser_off_ghz - _ACROSS_GHZ, np.inf, _BACK_GHZ - laser_off_ghz, -np.inf])
        inside = ndtr(depth_ghz * WIDTH_PER_SIGMA / width_ghz)
        load = broadband + (1 - broadband) * (inside + (1 - inside) * BLOCKED_FIELD) ** 2
        modelled = light * (load - (1 - in_band) * broadband) * amplifier_gain(load, saturation, reserve_db)
        return np.append(np.nan_to_num(modelled - shares), _NO_MATTER * (guess - start)[2:])

    return least_squares(misses, start, bounds=_BOUNDS, x_scale=[1, 2, 0.1, 0.2, 3, 0.02], ftol=1e-4)
