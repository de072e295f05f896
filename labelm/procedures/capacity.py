"""The machine's information processing capacity, which needs no task of the user's."""

import numpy as np

from labelm.acquisition import Analysis, Station
from labelm.config import Config, override
from labelm.experiment.design import fit_encoders, set_up
from labelm.experiment.hidden_layer import NodeReader
from labelm.learning.capacity import capacities
from labelm.optics import NODES
from labelm.procedures.base import Procedure, Start
from labelm.results import Findings
from labelm.session import layout, task_values
from labelm.tasks import Task

_REPEATED_ROWS = 32  # they give each component's noise to about an eighth


class Capacity(Procedure):
    """Reads the nodes of generated rows, and finds which polynomials a linear readout recovers."""

    kind = "capacity"

    def prepare(self, config: Config, task: Task) -> Start:
        """Returns the rows, and the config for one digital repartition."""
        settings = {"readout.modes": "digital", "readout.optical_repartitions": 1, "training.repartitions": 1}
        return Start(override(config, settings), task_values(task, NODES))

    def run(self, station: Station, analysis: Analysis) -> None:
        """Measures every row in a shuffled order, and then some of the test rows again."""
        setup = set_up(station)
        features = setup.problem.task.features
        is_test = setup.problem.repartitions.is_test[0]
        encoders = fit_encoders(station, setup)
        analysis.found |= Findings(sizes=encoders.sizes)
        analysis.notes += encoders.notes
        encoder = encoders.each[0]
        reader = NodeReader.of_the_design(station, encoder)
        station.make_room_for_the_hidden_layer(reader.notches.nodes, encoder.mask_count)
        inputs = encoder.inputs(features)

        order = setup.order
        hidden = np.empty((len(features), reader.columns))
        hidden[order] = reader.measure("hidden", inputs[order], order, is_kept=True, partial=False).power
        # These were first read all through the run, so that their second reading shows its drift too.
        repeated = np.flatnonzero(is_test)[:_REPEATED_ROWS]
        again = reader.measure("repeated rows", inputs[repeated], repeated, partial=False).power
        if station.planning:
            return

        station.announce("capacity")
        found = capacities(features, hidden, is_test, again - hidden[repeated])
        analysis.stored[layout.CAPACITIES] = found
        analysis.found |= Findings(capacity=found.as_result(reader.columns))
