"""Output weights as the light and the computer share them: sums of nodes, and then a linear map."""

from dataclasses import dataclass

import numpy as np

from labelm.arrays import Floats


@dataclass(frozen=True, eq=False)
class Factors:
    """Weights that are `filters` times `matrix`. The light forms the sums, and the computer does the rest.

    A filter's one sum may have weights of both signs, and is then the difference of two readings. If it has
    several sums, each is one photodiode's reading: no weight is negative, and a node is in one sum at most.
    """

    filters: Floats
    """Settles × groups × nodes × sums. The masks are one group if their readings add up, or else one each."""
    offsets: Floats
    """What is added to each of all the sums."""
    matrix: Floats
    """All the sums × outputs."""
    intercept: Floats

    @classmethod
    def one_for_each_output(cls, weights: Floats, intercept: Floats) -> "Factors":
        """Returns any weights, nodes × outputs, as filters whose sums are the outputs themselves."""
        outputs = len(intercept)
        return cls(weights.T[:, None, :, None], intercept, np.eye(outputs), np.zeros(outputs))

    @property
    def sum_weights(self) -> Floats:
        """The whole hidden layer's nodes × all the sums."""
        groups = np.eye(self.filters.shape[1])
        return np.asarray(np.einsum("sgnk,gh->gnshk", self.filters, groups).reshape(-1, len(self.matrix)))

    def sums(self, hidden: Floats) -> Floats:
        """Returns rows × all the sums, for rows × nodes."""
        return hidden @ self.sum_weights + self.offsets

    def outputs(self, sums: Floats) -> Floats:
        """Returns rows × outputs, for rows × all the sums. This is the computer's step."""
        return sums @ self.matrix + self.intercept
