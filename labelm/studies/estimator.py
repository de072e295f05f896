"""The simulated optics as a scikit-learn transformer."""

from collections.abc import Sequence
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from labelm import limits
from labelm.arrays import Floats
from labelm.config import BenchConfig, Config, EncodingConfig, ModelConfig
from labelm.config.experiment import Method
from labelm.errors import InputError
from labelm.learning import Goal, Repartitions
from labelm.machine import Machine, Problem
from labelm.optics import NODES, Placement, Scale
from labelm.tasks import Task
from labelm.wording import node_names

_PAPER = ModelConfig()


class CombTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """From rows × features to the SIMULATED hidden layer, rows × 31: the power on lines −15…15.

    With `method` "random" or "trained", each of the `masks` gives 31 columns, and the computer sets the
    lines' phases by a linear map. Trained masks need `y`, and `random_state` seeds both kinds.
    `kind` says whether `y` holds classes or numbers; by default, floats are numbers unless all are whole.

    The parameters are those of the config's `model` and `encoding` blocks, and default to the paper's bench.
    `order` lists the features from the lowest line by their column, counted from 0 as in NumPy.
    The parts are ideal, except that `input_width_ghz` above 0 gives the input filter its crosstalk.

    `fit` learns each feature's range. With the paper's encoding, `transform` clips to it, as the filter
    would. Nodes are shares of the laser's power: follow this with a small penalty, such as
    `RidgeClassifier(alpha=1e-6)`, and with no scaler, which would blow up the silent ones.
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
        """Fits the encoder to these rows, which are all training rows."""
        features = validate_data(self, X, dtype=np.float64)
        config = self._config(features.shape[1])
        model = config.bench.ideal(with_crosstalk=True)
        encoding = Machine.of(config).encoding
        target, goal = self._target(features, y) if encoding.learns else (features[:, 0], Goal("regression"))
        names = tuple(f"x{column}" for column in range(features.shape[1]))
        task = Task("X", goal.kind, features, names, target, "y")
        try:
            encoding.check_fits(task, model)
        except InputError as error:
            raise ValueError(
                f"{len(names)} features are too many for this comb. "
                'Raise m1, put a PCA before this step, or use method="random" or "trained".'
            ) from error
        every_row = Repartitions(np.ones((1, len(features)), bool))
        self.encoder_ = encoding.fit(Problem(task, goal, every_row), 0, model, NODES)
        self.bench_ = config.bench
        self._n_features_out = self.encoder_.mask_count * len(NODES)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Returns the simulated hidden layer of these rows."""
        check_is_fitted(self)
        inputs = self.encoder_.inputs(validate_data(self, X, dtype=np.float64, reset=False))
        return self.encoder_.hidden_layer(inputs, self.bench_.ideal(with_crosstalk=True).hidden_power)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Returns a name for each node, by its line and its mask."""
        super().get_feature_names_out(input_features)  # for its checks
        masks = self._n_features_out // len(NODES)
        return np.array(node_names(np.tile(NODES, masks), np.arange(masks).repeat(len(NODES))), dtype=object)

    def _config(self, columns: int) -> Config:
        if self.method not in get_args(Method):
            raise ValueError(f"method is {self.method!r}; it must be paper, random or trained.")
        model = self._plain("m1", "m2", "epsilon", "phi_rad", "theta_rad")
        model["input_filter"] = {"width_ghz": np.asarray(self.input_width_ghz).tolist()}
        encoding = self._plain("method", "masks", "repeat", "scale", "placement")
        if self.order is not None:
            order = np.array(self.order)
            if order.ndim != 1 or sorted(order.tolist()) != list(range(columns)):
                raise ValueError(
                    f"order is {self.order}; it must list each column from 0 to {columns - 1} once."
                )
            encoding["order"] = (order + 1).tolist()
        return Config.model_construct(
            seed=int(self.random_state or 0),
            encoding=EncodingConfig.model_validate(encoding),
            bench=BenchConfig.model_validate({"model": model}),
        )

    def _target(self, features: Floats, y: ArrayLike | None) -> tuple[Floats, Goal]:
        if y is None:
            raise ValueError('method="trained" requires y to be passed, but the target y is None.')
        _, target = check_X_y(features, y)
        has_classes = self.kind == "classification"
        if self.kind is None:
            has_classes = type_of_target(target, raise_unknown=True) != "continuous"
        if not has_classes:
            return target.astype(np.float64), Goal("regression")
        classes, numbers = np.unique(target, return_inverse=True)
        if len(classes) > limits.CLASSES:
            raise ValueError(f'y has {len(classes)} classes. For numbers, pass kind="regression".')
        return numbers.astype(np.float64), Goal("classification", max(len(classes), 2))

    def _plain(self, *names: str) -> dict[str, Any]:
        """Parameter grids hold NumPy's numbers, which the config's sections do not take."""
        return {name: np.asarray(getattr(self, name)).tolist() for name in names}
