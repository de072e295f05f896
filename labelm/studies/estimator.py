"""The simulated optics as a scikit-learn transformer."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from labelm import limits
from labelm.arrays import Floats
from labelm.config import BenchConfig, EncodingConfig, ModelConfig
from labelm.learning import Goal, Masking, Method, Scaling
from labelm.learning.masking import draw_masks, learn_masks, mask_components, mask_scaling
from labelm.optics import NODES, Encoding, Placement, Scale, features_that_fit, place
from labelm.wording import node_names

_PAPER = ModelConfig()


class CombTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """From rows × features to the SIMULATED hidden layer, rows × 31: the power on lines −15…15.

    With `method` "random" or "trained", each of the `masks` gives 31 columns, and a linear map that the
    computer applies comes before the optics. Trained masks need `y`, and `random_state` seeds both kinds.
    `kind` says whether `y` holds classes or numbers; by default, floats are numbers unless all are whole.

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
        method: Method = "paper",
        masks: int = 1,
        kind: Literal["classification", "regression"] | None = None,
        random_state: int = 0,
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
        self.method = method
        self.masks = masks
        self.kind = kind
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        features = validate_data(self, X, dtype=np.float64)
        model = self._plain("m1", "m2", "epsilon", "phi_rad", "theta_rad")
        model["input_filter"] = {"width_ghz": np.asarray(self.input_width_ghz).tolist()}
        bench = BenchConfig.model_validate({"model": model})
        settings = EncodingConfig.model_validate(
            self._plain("method", "masks", "repeat", "scale", "placement")
        )
        self._n_features_out, self.bench_ = settings.masks * len(NODES), bench
        self.masking_ = self._masking(settings, features, y) if settings.has_masks else None
        if self.masking_:
            self.scaling_ = self.masking_.scaling
            return self
        columns = list(range(features.shape[1]))
        order = np.array(columns if self.order is None else self.order)
        if order.ndim != 1 or sorted(order.tolist()) != columns:
            raise ValueError(f"order is {self.order}; it must list each column from 0 to {columns[-1]} once.")
        if len(columns) > (fit := features_that_fit(bench.expected, settings.placement)):
            raise ValueError(
                f"{len(columns)} features are too many for this comb, whose lit lines hold {fit}. "
                'Raise m1, put a PCA before this step, or use method="random" or "trained".'
            )
        self.scaling_ = Scaling.fit(features)
        self.encoding_ = Encoding(
            place(order, settings.repeat, settings.placement, bench.expected), self.scale
        )
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        scaled = self.scaling_.apply(validate_data(self, X, dtype=np.float64, reset=False))
        model = self.bench_.ideal(with_crosstalk=True)
        if self.masking_:
            return self.masking_.masks.layer(scaled, model.hidden_power)
        return model.hidden_power(self.encoding_.fields(scaled))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        super().get_feature_names_out(input_features)  # for its checks
        masks = self._n_features_out // len(NODES)
        return np.array(node_names(np.tile(NODES, masks), np.arange(masks).repeat(len(NODES))), dtype=object)

    def _masking(self, settings: EncodingConfig, features: Floats, y: ArrayLike | None) -> Masking:
        model, seed = self.bench_.ideal(with_crosstalk=True), int(self.random_state or 0)
        scaling = mask_scaling(features, np.arange(len(features)), mask_components(features.shape[1], None))
        scaled = scaling.apply(features)
        if settings.method == "random":
            return draw_masks(scaling, scaled, model, settings.masks, seed)
        if y is None:
            raise ValueError('method="trained" requires y to be passed, but the target y is None.')
        target = check_X_y(features, y)[1]
        goal = Goal("regression")
        if self.kind == "classification" or (
            not self.kind and type_of_target(target, raise_unknown=True) != "continuous"
        ):
            classes, target = np.unique(target, return_inverse=True)
            if len(classes) > limits.CLASSES:
                raise ValueError(f'y has {len(classes)} classes. For numbers, pass kind="regression".')
            goal = Goal("classification", max(len(classes), 2))
        return learn_masks(
            scaling, scaled, target.astype(np.float64), goal, model, NODES, settings.masks, seed
        )

    def _plain(self, *names: str) -> dict[str, Any]:
        """Parameter grids hold NumPy's numbers, which the config's sections do not take."""
        return {name: np.asarray(getattr(self, name)).tolist() for name in names}
