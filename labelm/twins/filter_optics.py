"""The glass inside a simulated WaveShaper: it holds a profile, blurs it, and takes time to move."""

import math
from functools import lru_cache

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.config import BenchConfig, FilterConfig, FilterModel
from labelm.optics import NODES, blur
from labelm_drivers.profile import BLOCKS_ABOVE_DB, FilterLimits, Profile

C_BAND_GHZ = (191_250, 196_275)
_LINES = np.arange(-128, 129)


class FilterOptics:
    def __init__(
        self,
        bench: BenchConfig,
        config: FilterConfig,
        model: FilterModel,
        ports: tuple[int, ...],
        rng: np.random.Generator,
    ) -> None:
        laser_ghz = bench.laser_thz * 1000 + bench.model.effective().laser_offset_ghz
        start_ghz, stop_ghz = C_BAND_GHZ
        if not start_ghz < laser_ghz < stop_ghz:  # a unit for that laser's band
            start_ghz, stop_ghz = round(laser_ghz) - 2500, round(laser_ghz) + 2500
        self.limits = FilterLimits(start_ghz, stop_ghz, 1 if ports == (1,) else 4)
        self.profile = Profile.blocked(self.limits)
        self.settle_s = (config.settle_ms if model.settle_ms is None else model.settle_ms) / 1000
        self._model = model
        self._laser_ghz = laser_ghz + model.offset_ghz
        self._ports = np.array(ports)[:, None, None]
        loss_db = rng.normal(0, model.ripple_db, (4, len(_LINES)))[np.array(ports) - 1]
        if model.line_loss_db is not None:
            loss_db[:] = 0
            loss_db[:, NODES - _LINES[0]] = model.line_loss_db[: len(ports)]
        self._loss = 10 ** (-(loss_db + model.insertion_loss_db) / 20)
        self._before = self.profile
        self._loaded_s = -math.inf
        self._blur = lru_cache(maxsize=4)(self._blur_uncached)
        self._settled = lru_cache(maxsize=64)(self._settled_uncached)

    def load(self, profile: Profile, now_s: float) -> None:
        if len(profile.port) != len(self.profile.port) or profile.start_ghz != self.profile.start_ghz:
            profile = profile.over(self.profile)  # what an upload leaves out keeps its setting
        self._before, self.profile, self._loaded_s = self.profile, profile, now_s

    def is_settled(self, now_s: float) -> bool:
        return now_s - self._loaded_s >= self.settle_s - 1e-6

    def field(self, span: int, spacing_ghz: float, now_s: float) -> Floats:
        """Field transmission to each port in use, for lines −span…span."""
        after = self._settled(self.profile, span, spacing_ghz)
        if self.is_settled(now_s):
            return after
        before = self._settled(self._before, span, spacing_ghz)
        return before + (after - before) * (now_s - self._loaded_s) / self.settle_s

    def _blur_uncached(self, span: int, spacing_ghz: float) -> tuple[Ints, Floats]:
        rows_ghz, weights = blur(
            self._laser_ghz + np.arange(-span, span + 1) * spacing_ghz, self._model.width_ghz
        )
        rows = np.clip(rows_ghz, self.limits.start_ghz, self.limits.stop_ghz - 1)
        return rows - self.limits.start_ghz, weights * (rows == rows_ghz)

    def _settled_uncached(self, profile: Profile, span: int, spacing_ghz: float) -> Floats:
        model = self._model
        rows, weights = self._blur(span, spacing_ghz)
        wanted_db = profile.attenuation_db[rows]
        passes = (profile.port[rows] == self._ports) & (wanted_db <= BLOCKS_ABOVE_DB)
        if model.step_db:
            wanted_db = np.rint(wanted_db / model.step_db) * model.step_db
        passed = np.exp(wanted_db * ((1 + model.attenuation_error) * -math.log(10) / 20))
        field = np.where(passes, passed, 10 ** (-model.block_db / 20))
        loss = self._loss[:, np.clip(np.arange(-span, span + 1) - _LINES[0], 0, len(_LINES) - 1)]
        return np.asarray(np.einsum("plr,lr->pl", field, weights) * loss)
