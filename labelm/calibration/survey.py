"""The readings that the optical model is fitted to, all with the RF on and the filters on the laser."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from labelm.arrays import Floats, Ints
from labelm.calibration.edges import Edge
from labelm.calibration.levels import Levels
from labelm.calibration.reader import Reader, Setting, SpoiltError
from labelm.experiment.hidden_layer import Notches
from labelm.measuring.checks import linearity_finding
from labelm.optics import LINES, NODES, OPEN, Filter

_PATTERNS = 4


@dataclass(frozen=True, eq=False)
class Survey:
    """One entry for each photodiode that a step sent light to.

    The first 31 are the comb's lines. PM2 conserves power, so a notch on the input filter reads them.
    The next 31 are the hidden layer with the input filter open.
    """

    inputs: list[Filter]
    readouts: list[Filter]
    photodiode: Ints
    share: Floats
    """Of that photodiode's open reading."""


def read_shares(reader: Reader, levels: Levels, edges: dict[str, Edge], settings: list[Setting]) -> Floats:
    """Settings × photodiodes, as shares of the open reading, with the filters on the laser."""
    bench, ports = reader.bench, reader.ports
    shifts_ghz = [edge.laser_ghz - bench.grid(getattr(bench, role)).laser_ghz for role, edge in edges.items()]
    on_the_laser = [
        (replace(first, shift_ghz=shifts_ghz[0]), replace(second, shift_ghz=shifts_ghz[1]))
        for first, second in settings
    ]

    def stage() -> Floats:
        light = reader.read("comb", reader.opens + on_the_laser, rf_on=True) - levels.dark
        if (np.diagonal(light) / levels.open).min() < 0.25:
            raise SpoiltError("the light went away. Check the laser and the fibres.")
        return np.asarray(light[len(ports) :] / np.diagonal(light))

    return reader.steadily(stage)


def read_again(
    reader: Reader, levels: Levels, edges: dict[str, Edge], survey: Survey, entries: Ints
) -> Survey:
    """The new readings stand, whatever they are."""
    settings = [(survey.inputs[entry], survey.readouts[entry]) for entry in entries]
    distinct = list(dict.fromkeys(settings))
    again, share = read_shares(reader, levels, edges, distinct), survey.share.copy()
    share[entries] = again[list(map(distinct.index, settings)), survey.photodiode[entries]]
    return replace(survey, share=share)


def take_survey(reader: Reader, levels: Levels, edges: dict[str, Edge]) -> Survey:
    bench, ports, read = reader.bench, reader.ports, partial(read_shares, reader, levels, edges)
    notches = Notches(NODES, ports)
    entries: list[tuple[Filter, Filter, int, float]] = []

    def read_nodes(input_filter: Filter, turn: int = 0) -> None:
        filters = [notches.filter(step, turn) for step in range(len(notches.filters))]
        share = read([(input_filter, each) for each in filters])
        for step, photodiode in zip(notches.step, (notches.photodiode + turn) % len(ports), strict=True):
            entries.append((input_filter, filters[step], int(photodiode), share[step, photodiode]))

    halves = [
        (OPEN, Filter.passing(np.where(half, port, 0))) for port in ports for half in (LINES < 0, LINES >= 0)
    ]

    def check_linearity() -> None:
        if not (finding := linearity_finding(bench, read(halves).sum(axis=0))).passed:
            raise SpoiltError(finding.text)

    reader.steadily(check_linearity)
    lines = [(Filter.passing(line == LINES), reader.opens[0][1]) for line in NODES]
    comb = read(lines)[:, 0]
    entries += [(*setting, 0, share) for setting, share in zip(lines, comb, strict=True)]
    for turn in range(len(ports)):  # gives θ, and each line's loss on each port
        read_nodes(OPEN, turn)
    read_nodes(lines[int(comb.argmax())][0])  # one line alone gives m2
    for pattern in range(_PATTERNS):  # uneven inputs, as a task makes them
        read_nodes(Filter.passing(1, (1 + (LINES**2 * (pattern + 2) + LINES * (2 * pattern + 3)) % 11) / 11))
    inputs, readouts, photodiode, share = zip(*entries, strict=True)
    return Survey(list(inputs), list(readouts), np.array(photodiode), np.array(share))
