"""Standard errors of a least-squares fit."""

import numpy as np
from scipy.optimize import OptimizeResult

from labelm.arrays import Floats


def standard_errors(fit: OptimizeResult) -> Floats:
    """Scaled by the misfit that is left. A parameter that the readings say nothing about gets a huge one."""
    jacobian, residuals = fit["jac"], fit["fun"]
    rows, parameters = jacobian.shape
    covariance = np.linalg.inv(jacobian.T @ jacobian + 1e-9 * np.eye(parameters))
    return np.asarray(
        np.sqrt(np.abs(np.diagonal(covariance)) * (residuals @ residuals) / (rows - parameters))
    )
