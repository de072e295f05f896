"""Values in words, as every message and page writes them."""

from labelm.results import CapacityResult, Findings, OutputResult, Result, Summary
from labelm.wording import (
    cost_text,
    counted,
    headlines,
    returned_text,
    score_headline,
    signed_text,
    size_text,
    value_text,
)


def test_one_of_a_thing_is_singular():
    assert [counted(count, "settle") for count in (0, 1, 2000)] == ["0 settles", "1 settle", "2,000 settles"]
    assert counted(2, "entry", "entries") == "2 entries"
    one = Summary.model_construct(simulated=False, settles=1, bench_seconds=1, rows=1, features=("x",))
    assert (cost_text(one), size_text(one)) == ("1 settle, 1 s of bench time", "1 row, 1 feature")


def test_zero_has_no_sign():
    assert [signed_text(value, 0) for value in (-0.2, 0.2, -0.6, 3)] == ["0", "0", "-1", "+3"]
    assert value_text(-0.0) == "0"


def test_a_perfect_score_on_one_class_says_so():
    one_class = {"balanced_accuracy": 1, "balanced_interval": (0.7, 1), "chance": 1}
    result = Result(metric="accuracy", mean=1, interval=(0.7, 1), **one_class)
    assert "only one class" in score_headline("digital", result).with_caveat


def test_many_outputs_are_given_by_their_best_and_their_worst():
    outputs = {f"y{n}": OutputResult(mean=n / 10, std=0, interval=(0, 1)) for n in (3, 1, 7, 2, 4, 5, 6)}
    result = Result(metric="nrmse", mean=0.4, interval=(0.3, 0.5), outputs=outputs)
    assert "7 outputs, from 0.1 to 0.7" in score_headline("digital", result).details[0]


def test_a_models_capacity_says_nothing_of_noise():
    capacity = CapacityResult(total=2, by_degree=(2,), components=3, targets=4, targets_counted=2, nodes=5)
    (headline,) = headlines(Findings(capacity=capacity))
    assert "rank 3" in headline.details[-1]
    assert "noise" not in str(headline.details)


def test_a_long_returned_value_is_cut_and_says_where_all_of_it_is():
    text = returned_text(list(range(10_000)))
    assert len(text) < 1100
    assert "--json" in text
