"""Reading the hidden layer through notches, one line to each photodiode at a time."""

import copy

import numpy as np

from labelm.arrays import Ints
from labelm.optics.setting import Filter


class Notches:
    """The steps that read some nodes, each with a notch for every photodiode.

    Each photodiode reads its own band of nodes, so that lines read together lie far apart.
    """

    def __init__(self, nodes: Ints, ports: tuple[int, ...]) -> None:
        self.nodes = nodes
        self.ports = ports
        bands = np.array_split(nodes, len(ports))
        self.step = np.concatenate([np.arange(len(band)) for band in bands])
        """For each node, the step that reads it."""
        self.photodiode = np.repeat(np.arange(len(ports)), [len(band) for band in bands])
        self.filters = [self.filter(step) for step in range(len(bands[0]))]

    def keeping(self, nodes: Ints) -> "Notches":
        """Returns the same steps, from which only these of the nodes are taken."""
        kept = np.isin(self.nodes, nodes)
        fewer = copy.copy(self)
        fewer.nodes = self.nodes[kept]
        fewer.step = self.step[kept]
        fewer.photodiode = self.photodiode[kept]
        return fewer

    def filter(self, step: int, turn: int = 0) -> Filter:
        """Returns a step's readout filter. With `turn`, each line goes that many photodiodes further on."""
        now = self.step == step
        ports = np.take(self.ports, self.photodiode[now] + turn, mode="wrap")
        return Filter.notches(dict(zip(self.nodes[now].tolist(), ports.tolist(), strict=True)))
