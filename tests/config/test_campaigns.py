"""One file for many runs."""

import pytest

from lab import ROOT, write_config
from labelm.config import load_bench, load_config
from labelm.config.campaigns import configs_of
from labelm.errors import InputError

PAPER = ROOT / "configs" / "paper.yaml"


def test_the_papers_campaign_has_every_point_once():
    points = [
        (config.task.dataset, config.encoding.repeat, config.task.snr_db, config.readout.modes)
        for config in configs_of(PAPER, {}, {})
    ]
    both = ("digital", "optical")
    against_d = {(task, d, 24, both) for task in ("iris", "wine", "banknote", "nlc") for d in (1, 2, 3)}
    assert sorted(points) == sorted(against_d | {("nlc", 2, snr_db, both) for snr_db in range(8, 33, 4)})


def test_what_is_typed_wins_over_a_parts_sweep():
    configs = list(configs_of(PAPER, {"encoding.repeat": 1}, {"task.snr_db": [10]}))
    assert [config.name for config in configs] == [
        f"{n} snr_db=10" for n in ("iris", "wine", "banknote", "nlc")
    ]
    assert {config.encoding.repeat for config in configs} == {1}


def test_a_part_is_laid_over_the_bench_file_and_its_paths_start_from_its_file(tmp_path):
    (tmp_path / "t.csv").touch()
    write_config(tmp_path / "b.yaml", {"rf": {"power_dbm": -3, "warm_up_s": 7}})
    part = {"task": {"file": "t.csv"}, "bench": {"rf": {"trim_db": 0}}, "over": {"rf.power_dbm": "-5:-4:2"}}
    path = write_config(tmp_path / "c.yaml", {"bench": "b.yaml", "campaign": [part]})
    first, second = configs_of(path, {}, {})
    assert first.task.file == (tmp_path / "t.csv").resolve()
    assert (second.bench.rf.power_dbm, second.bench.rf.trim_db, second.bench.rf.warm_up_s) == (-4, 0, 7)
    assert first.bench.model.at_power_dbm == -3
    assert load_bench(path).bench.rf.power_dbm == -3
    with pytest.raises(InputError, match="is a campaign"):
        load_config(path)


@pytest.mark.parametrize(
    ("campaign", "message"),
    [
        (None, "must be a list"),
        ([{"over": [1]}], "part 1: over must give"),
        ([{}, {"over": {"seed": []}}], "part 2: over: seed has no values"),
        ([{"over": {"encoding.repeet": [1]}}], "campaign: encoding.repeet is not a known key"),
        ([{"over": {"seed": "1:600:600"}}] * 2, "over 1,000 runs"),
    ],
)
def test_a_bad_campaign_is_refused_with_its_cause(tmp_path, campaign, message):
    path = write_config(tmp_path / "c.yaml", {"task": {"dataset": "iris"}, "campaign": campaign})
    with pytest.raises(InputError, match=message):
        list(configs_of(path, {}, {}))


def test_a_part_names_its_own_bench_file_and_its_level_wins_over_a_tuned_one(tmp_path):
    write_config(tmp_path / "b.yaml", {"rf": {"power_dbm": -3, "warm_up_s": 7}})
    parts = [{"bench": "b.yaml"}, {"rf": {"power_dbm": -6}}]
    document = {"task": {"dataset": "iris"}, "rf_level_dbm": -4, "campaign": parts}
    configs = configs_of(write_config(tmp_path / "c.yaml", document), {}, {})
    assert [(each.bench.rf.power_dbm, each.bench.rf.warm_up_s) for each in configs] == [(-4, 7), (-6, 0)]
