"""Simulated instruments, imperfect by default, that share one optical model."""

from labelm.twins.instruments import SimulatedBench
from labelm.twins.light import Light

__all__ = ["Light", "SimulatedBench"]
