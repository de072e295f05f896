"""Simulated instruments, imperfect by default, that share one optical model."""

from labelm.twins.instruments import SimulatedBench
from labelm.twins.light import Light, true_optics

__all__ = ["Light", "SimulatedBench", "true_optics"]
