"""What is really loaded for a step, on a bench that has an analyser or only one photodiode.

A procedure always asks for a readout filter and gets a reading for each of two or more ports. One photodiode
reads those ports in turn. An analyser reads every line in one sweep, and the readout filter is then applied
by calculation, so that one sweep answers all the steps that differ only in that filter.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from labelm.acquisition.upload_times import change_s, reading_s, upload_s
from labelm.config import BenchConfig
from labelm.optics import BLOCKED, Filter, Setting
from labelm.optics.parameters import USUAL_ERRORS
from labelm.session import Detector

_ANALYSER_RESPONSE = "readout_filter.line_loss_db"


class Detectors:
    """The detectors of one bench. Runs and plans both go by this."""

    def __init__(self, config: BenchConfig) -> None:
        self.ports = config.read_ports
        self.for_nodes = Detector.ANALYSER if config.spectrometer else Detector.PHOTODIODES
        """What reads the hidden layer, and feels the drift."""
        self.for_light = Detector.PHOTODIODES if config.has_photodiodes else Detector.ANALYSER
        """What reads a readout filter that is to act on the light itself."""
        self.has_one_photodiode = len(config.readout_filter.ports) == 1
        port = config.spectrometer.port if config.spectrometer else None
        self._to_the_analyser = Filter.passing(port or 1)

    def loaded(self, name: str, measurement: Sequence[Setting], detector: Detector) -> Sequence[Setting]:
        """Returns the setting of each settle that this measurement takes."""
        if detector is Detector.ANALYSER:
            return [self.for_a_sweep(measurement[sweep.start]) for sweep in sweeps(measurement)]
        if self.has_one_photodiode:
            return [loaded for setting in measurement for loaded in self.turns(name, setting).values()]
        return measurement

    def for_a_sweep(self, setting: Setting) -> Setting:
        """Returns the setting with all the light sent to the analyser."""
        return setting._replace(readout_filter=self._to_the_analyser)

    def turns(self, name: str, setting: Setting, *, knows_dark: bool = True) -> dict[int, Setting]:
        """Returns the settings that bring each port's light to the one photodiode, by the port's place.

        A port that gets no light shows the dark level. It is read in a reference, or while that is not known.
        """
        filters = _by_port(setting.readout_filter, self.ports)
        places = [place for place, each in enumerate(filters) if each is not BLOCKED]
        if name == "reference" or (places and not knows_dark):
            places = list(range(len(filters)))
        return {place: setting._replace(readout_filter=filters[place]) for place in places or [0]}


def with_the_quicker_detector(bench: BenchConfig, nodes: int) -> tuple[BenchConfig, list[str]]:
    """Returns the bench for a run that reads so many nodes a row, and notes on the time of a sweep.

    An analyser is left out if the photodiodes read those nodes sooner.
    """
    if not bench.spectrometer:
        return bench, []
    sweep_s = reading_s(bench, Detector.ANALYSER)
    notes = []
    if bench.is_real and upload_s(bench, "spectrometer") is None:
        notes.append(
            f"A sweep is taken to last spectrometer.sweep_s, {sweep_s:g} s, until `labelm check` times it."
        )
    if bench.has_photodiodes:
        notch_s = change_s(bench, "readout_filter") + reading_s(bench, Detector.PHOTODIODES)
        by_notches_s = math.ceil(nodes / len(bench.readout_filter.ports)) * notch_s
        by_sweep_s = change_s(bench, "input_filter") + sweep_s
        if by_notches_s < by_sweep_s:
            notes.append(
                f"The analyser is not used. The photodiodes read a row in {by_notches_s:.1f} s, "
                f"and it takes {by_sweep_s:.1f} s."
            )
            return bench.model_copy(update={"spectrometer": None}), notes
    return bench, notes


def is_seen_in_a_sweep(parameter: str) -> bool:
    """Returns whether a sweep depends on it. The readout filter then passes everything."""
    return not parameter.startswith(("readout_filter.", "photodiode_"))


def parameters_in_the_nodes(config: BenchConfig) -> dict[str, float]:
    """Returns the priors of the parameters that this bench's nodes show.

    With an analyser, the calculated readout filter's line losses stand for its response to each line.
    """
    if not config.spectrometer:
        return USUAL_ERRORS
    return {
        name: error
        for name, error in USUAL_ERRORS.items()
        if is_seen_in_a_sweep(name) or name == _ANALYSER_RESPONSE
    }


def sweeps(measurement: Sequence[Setting]) -> list[slice]:
    """Returns the runs of steps that one sweep answers. A step that is repeated gets a sweep of its own."""
    starts: list[int] = []
    readouts: set[Filter] = set()
    for part, setting in enumerate(measurement):
        is_same_light = part > 0 and setting.wait_s is None and _same_light(setting, measurement[part - 1])
        if not is_same_light or setting.readout_filter in readouts:
            starts.append(part)
            readouts = set()
        readouts.add(setting.readout_filter)
    return list(map(slice, starts, [*starts[1:], len(measurement)]))


def _same_light(first: Setting, second: Setting) -> bool:
    return first.rf_db == second.rf_db and first.input_filter == second.input_filter


@lru_cache(maxsize=256)
def _by_port(readout: Filter, ports: tuple[int, ...]) -> list[Filter]:
    """Returns, for each port, the filter that sends only its lines, and sends them to the first port."""
    filters = []
    for port in ports:
        is_sent = readout.port == port
        filters.append(replace(readout, port=np.where(is_sent, ports[0], 0)) if is_sent.any() else BLOCKED)
    return filters
