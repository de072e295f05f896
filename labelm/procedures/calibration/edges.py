"""With the RF off the light is one line. A filter's edge, moved across it, finds it and shows its blur."""

from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares
from scipy.special import ndtr

from labelm.arrays import Floats
from labelm.optics import LINES, OPEN, WIDTH_PER_SIGMA, Filter
from labelm.optics.fitting import standard_errors
from labelm.procedures.calibration.levels import Levels
from labelm.procedures.calibration.raw_steps import RawSteps, spoilt
from labelm.session import layout
from labelm.session.layout import Edge
from labelm_drivers.profile import BLOCKED_FIELD

SEARCH_GHZ = 256  # about 2 nm to each side, which eight halvings bring down to the filter's grid
_ACROSS_GHZ = np.array([-12, -8, -5, -3, -1, 0, 1, 3, 5, 8, 12])  # spans a blur of the usual width
_WORST_MISS = 0.05  # of the light: noise stays far below it, and a second line does not
_HALF_A_ROW_GHZ = 0.5  # the halvings alone place the laser this well


def measure_edge(steps: RawSteps, role: str, levels: Levels) -> Edge:
    """Returns where the laser lies on this filter's frequency scale, and how wide the filter's blur is."""
    grid = steps.config.grid(getattr(steps.config, role))

    def passed(edges_ghz: Floats, *extra: Filter) -> Floats:
        """Returns the share of the light that passes with everything above each edge open."""
        above = Filter.passing(LINES >= 0)
        filters = [
            replace(above, shift_ghz=edge - grid.laser_ghz + grid.spacing_ghz / 2) for edge in edges_ghz
        ]
        raw = steps.read("laser", [steps.only(role, each) for each in (*filters, *extra)])
        return np.asarray((raw[:, 0] - levels.dark[0]) / levels.open[0])

    # An edge lies between two rows of the 1 GHz grid. Right on the laser it passes half the field.
    edge_ghz = round(grid.laser_ghz) + _HALF_A_ROW_GHZ
    reach_ghz = SEARCH_GHZ // 2
    while reach_ghz:
        edge_ghz += reach_ghz if passed(np.array([edge_ghz]))[0] > 0.25 else -reach_ghz
        reach_ghz //= 2
    *power, whole = passed(edge_ghz + _ACROSS_GHZ, OPEN)
    share = np.array(power) / max(whole, 1e-9)

    def miss(guess: Floats) -> Floats:
        laser_off_ghz, width_ghz = guess
        inside = ndtr((laser_off_ghz - _ACROSS_GHZ) * WIDTH_PER_SIGMA / width_ghz)
        return np.asarray((inside + (1 - inside) * BLOCKED_FIELD) ** 2 - share)

    fit = least_squares(miss, [0.0, 10.0], bounds=([-3, 0.1], [3, 40]))
    if np.abs(fit.fun).max() > _WORST_MISS:
        raise spoilt(
            f"{role} finds no single line within {SEARCH_GHZ} GHz of laser_thz. Check laser_thz, that the "
            "light is steady, and that the RF is really off."
        )
    laser_off_ghz, width_ghz = fit.x
    error_ghz = float(min(standard_errors(fit)[0], _HALF_A_ROW_GHZ))
    edge = Edge(edge_ghz + laser_off_ghz, width_ghz, error_ghz)
    return steps.bench.decide(layout.EDGE.of(role), lambda: edge)
