"""The simulated optics as a scikit-learn transformer."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from labelm.arrays import Floats
from labelm.config import BenchConfig, EncodingConfig, ModelConfig
from labelm.learning import Scaling
from labelm.optics import NODES, Encoding, Placement, Scale, features_that_fit, place

_PAPER = ModelConfig()


class CombTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """From rows × features to the SIMULATED hidden layer, rows × 31: the power on lines −15…15.

    The parameters are those of the config's `model` and `encoding` blocks, and default to the paper's bench.
    `order` lists the features from the lowest line by their column, counted from 0 as in NumPy.
    The parts are ideal, except that `input_width_ghz` above 0 gives the input filter its crosstalk.

    `fit` learns each feature's range, and `transform` clips to it, as the filter would. Nodes are shares of
    the laser's power: follow this with a small penalty, such as `RidgeClassifier(alpha=1e-6)`, and with no
    scaler, which would blow up the silent ones.
    """

    def __init__(
        self,
        *,
        m1: float = _PAPER.m1,
        m2: float = _PAPER.m2,
        epsilon: float = _PAPER.epsilon,
        phi_rad: float = _PAPER.phi_rad,
        theta_rad: float = _PAPER.theta_rad,
        repeat: int = 1,
        scale: Scale = "power",
        placement: Placement = "central",
        order: Sequence[int] | None = None,
        input_width_ghz: float = 0.0,
    ) -> None:
        self.m1 = m1
        self.m2 = m2
        self.epsilon = epsilon
        self.phi_rad = phi_rad
        self.theta_rad = theta_rad
        self.repeat = repeat
        self.scale = scale
        self.placement = placement
        self.order = order
        self.input_width_ghz = input_width_ghz

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        features = validate_data(self, X, dtype=np.float64)
        model = self._plain("m1", "m2", "epsilon", "phi_rad", "theta_rad")
        model["input_filter"] = {"width_ghz": np.asarray(self.input_width_ghz).tolist()}
        bench = BenchConfig.model_validate({"model": model})
        settings = EncodingConfig.model_validate(self._plain("repeat", "scale", "placement"))
        columns = list(range(features.shape[1]))
        order = np.array(columns if self.order is None else self.order)
        if order.ndim != 1 or sorted(order.tolist()) != columns:
            raise ValueError(f"order is {self.order}; it must list each column from 0 to {columns[-1]} once.")
        if len(columns) > (fit := features_that_fit(bench.expected, settings.placement)):
            raise ValueError(
                f"{len(columns)} features are too many for this comb, whose lit lines hold {fit}. "
                "Raise m1, or put a PCA before this step."
            )
        self._n_features_out = len(NODES)
        self.bench_ = bench
        self.scaling_ = Scaling.fit(features)
        self.encoding_ = Encoding(
            place(order, settings.repeat, settings.placement, bench.expected), self.scale
        )
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        scaled = self.scaling_.apply(validate_data(self, X, dtype=np.float64, reset=False))
        return self.bench_.ideal(with_crosstalk=True).hidden_power(self.encoding_.fields(scaled))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        super().get_feature_names_out(input_features)  # for its checks
        return np.array([f"line{line:+d}" for line in NODES], dtype=object)

    def _plain(self, *names: str) -> dict[str, Any]:
        """Parameter grids hold NumPy's numbers, which the config's sections do not take."""
        return {name: np.asarray(getattr(self, name)).tolist() for name in names}
