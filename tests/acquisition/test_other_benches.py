"""labelm with its default settings on benches whose physics is written apart from its model."""

import pytest
from other_bench import BROKEN, DESIGN_BENCHES, using

from lab import DIGITAL, opened, plan, run
from labelm.acquisition import Observer
from labelm.acquisition.opening import FailedCheckError
from labelm.config import load_bench
from labelm.lifecycle.inspection import inspecting

HARD = ["wide filters", "3 % noise", "12-bit DAQ", "constant-power EDFA", "data-sheet filters"]
CAUGHT_BY = {
    "no light": "light",
    "no RF on PM1": "comb",
    "no RF on PM2": "mixing",
    "no RF": "comb",
    "swapped photodiodes": "ports",
    "clipping": "linearity",
}


@pytest.mark.parametrize("name", HARD)
def test_a_run_finishes_with_no_false_alarm(tmp_path, name):
    truth = DESIGN_BENCHES[name]
    planned = plan("iris", truth.told | DIGITAL | {"task.rows": 80, "training.repartitions": 5})
    with using(truth):
        summary = run(planned, tmp_path)
    assert summary["complete"]
    assert "light" not in summary["events"]
    assert summary["results"]["digital"]["mean"] > 0.8
    is_noisy = name in ("3 % noise", "12-bit DAQ")
    assert (opened(summary).log.steps["readings"][-1] > 1) == is_noisy == ("averaging" in summary["events"])


@pytest.mark.parametrize("name", [*HARD, "a little of each"])
def test_what_cannot_give_a_valid_measurement_is_refused(name):
    truth = DESIGN_BENCHES[name]
    for broken, fault in BROKEN.items():
        with (
            using(truth, fault=fault),
            inspecting(load_bench(None, truth.told), Observer(), dry_run=True) as inspection,
            pytest.raises(FailedCheckError) as refusal,
        ):
            inspection.check()
        is_lit_by_its_amplifier = broken == "no light" and truth.broadband
        assert refusal.value.findings[-1].name == ("comb" if is_lit_by_its_amplifier else CAUGHT_BY[broken])
