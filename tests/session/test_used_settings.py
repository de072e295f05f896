"""A report lists no setting that had no bearing on its run."""

import pytest

from labelm.config import Config
from labelm.session import Session, empty_log, layout
from labelm.session.used_settings import used_settings
from labelm.tables import load_task

IRIS = {"task": {"dataset": "iris"}}
ANALYSER_ALONE = {"spectrometer": {}, "readout_filter": {"driver": "none"}}


def keys_used(document):
    config = Config.model_validate(document)
    task = load_task(Config.model_validate(IRIS).task, 0)
    return used_settings(Session.new("experiment", config, empty_log(2), {layout.TASK: task}, dry_run=True))


@pytest.mark.parametrize(
    ("blocks", "unused"),
    [
        ({"task": {"file": "a.csv", "test_file": "b.csv"}}, {"training.train_fraction"}),
        ({"bench": ANALYSER_ALONE}, {"bench.readout_filter.settle_ms", "bench.readout_filter.ports"}),
    ],
)
def test_what_a_run_lacks_has_no_settings(blocks, unused):
    assert unused <= keys_used(IRIS).keys() - keys_used(IRIS | blocks).keys()
