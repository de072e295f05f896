"""Values in words, as every message and page writes them."""

from labelm.results import Summary
from labelm.wording import cost_text, counted, signed_text, size_text, value_text


def test_one_of_a_thing_is_singular():
    assert [counted(count, "settle") for count in (0, 1, 2000)] == ["0 settles", "1 settle", "2,000 settles"]
    assert counted(2, "entry", "entries") == "2 entries"
    one = Summary.model_construct(simulated=False, settles=1, bench_seconds=1, rows=1, features=("x",))
    assert (cost_text(one), size_text(one)) == ("1 settle, 1 s of bench time", "1 row, 1 feature")


def test_zero_has_no_sign():
    assert [signed_text(value, 0) for value in (-0.2, 0.2, -0.6, 3)] == ["0", "0", "-1", "+3"]
    assert value_text(-0.0) == "0"
