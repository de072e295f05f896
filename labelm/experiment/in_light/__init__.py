"""The optical readout: training weights for light, and reading rows through them."""

from labelm.experiment.in_light.reading import LightJob, read_jobs
from labelm.experiment.in_light.readout import read_in_light
from labelm.experiment.in_light.weights import weights_for_light

__all__ = ["LightJob", "read_in_light", "read_jobs", "weights_for_light"]
