"""The facts of an archive's methods, for each kind of session. Most are files that a release wrote."""

import pytest

import lab
from labelm.archive.methods import methods_table
from labelm.config import override
from labelm.reports.opening import summarise
from labelm.session import Session, layout
from old_files import unpacked

pytestmark = pytest.mark.usefixtures("cli")  # for its empty folder


def facts_of(session):
    return dict(methods_table(session, summarise(session, analyse=False)))


def stored(name):
    return Session.read(unpacked(3, name))


def test_only_a_real_benchs_readings_are_called_measured(copy_of):
    facts = facts_of(Session.read(copy_of("iris", {"@simulated": False, "@on_twins": False})))
    assert facts["Readings"] == "measured on an optical bench"
    assert facts["Rows whose nodes were measured"] == "30"
    assert "not calibrated" in facts["Modulation depths"]
    assert facts["Instrument: RF generator"] == "labelm simulated RF generator"  # as it named itself
    assert "simulated" not in facts["Whole session"]


def test_a_settle_is_one_wait_even_where_a_step_takes_two():
    session = stored("one-photodiode")
    assert session.config.bench.readout_filter.settle_ms == 500
    facts = facts_of(session)
    assert facts["Wait from a setting to its reading (a settle)"] == "500 ms"
    assert facts["One digital inference"].startswith("31 settles")


def test_a_replay_with_another_ridge_does_not_lend_it_to_the_optical_weights():
    facts = facts_of(stored("replay"))
    assert facts["New analysis of"] == "experiment.h5"
    assert facts["λ of the digital weights"] == "0.001"
    assert not {"λ of the optical weights", "One optical inference"} & facts.keys()


def test_every_note_on_the_scores_is_among_the_facts(tmp_path):
    tuned = {"task.rows": 12, "training.repartitions": 1, "readout.nodes": 2, "training.tuned_on": "others"}
    session = lab.opened(lab.run(lab.plan("iris", lab.DIGITAL | tuned), tmp_path))
    notes = [text for name, text in methods_table(session, session.summary) if name == "Note"]
    assert notes == list(session.summary.notes)
    assert any("can be too good" in note for note in notes)


def test_a_retraining_is_counted_and_computed_rows_owe_nothing_to_test_rows():
    facts = facts_of(stored("retrained"))
    assert facts["Retrainings of the optical weights after drift"] == "1"
    assert facts["Training rows computed, and not measured"] == "23, from a fit to the other training rows"


def test_steps_by_hand_claim_no_training_and_no_drift_that_was_not_measured():
    facts = facts_of(stored("notebook"))
    assert "by hand" in facts["Procedure"]
    assert facts["Drift that remained"] == "not measured"
    assert not {"Data", "Training, in the computer"} & facts.keys()


def test_a_procedure_is_named_with_its_parameters_and_no_cost_is_claimed_for_its_rows():
    session = stored("own-procedure")
    session.reconfigure(override(session.config, {"parameters.gain": 0.5}))
    facts = facts_of(session)
    assert "mine.py:machine" in facts["Procedure"]
    assert facts["Its parameter gain"] == "0.5"
    assert "What this table leaves out" in facts
    assert not any("inference" in name for name in facts)


def test_the_computers_share_of_the_work_and_the_rows_between_the_sides_are_stated(sessions, tmp_path):
    few = {"task.rows": 12, "training.repartitions": 1, "readout.nodes": 2, "task.components": 2}
    facts = facts_of(lab.opened(lab.run(lab.plan("iris", lab.DIGITAL | few), tmp_path)))
    assert facts["Principal components, which the computer finds"] == "2"
    assert "principal component" in facts["The computer before the optics"]
    facts = facts_of(Session.read(sessions["series"]))
    assert facts["Rows in neither"] == "10"  # a window's length
    assert int(facts["Training rows"]) + int(facts["Test rows"]) == 50


def test_each_rule_that_was_chosen_is_counted(copy_of):
    session = Session.read(copy_of("iris", {"results/trained/rule": ("lda", "ridge", "lda")}))
    rules = "linear discriminant analysis (2 times) or ridge regression (1 time)"
    assert facts_of(session)["Training, in the computer"] == rules


def test_an_estimator_without_weights_is_not_called_linear(copy_of):
    session = Session.read(copy_of("iris", {"results/rule": "mine.py:forest"}))
    session.reconfigure(override(session.config, {"training.rule": "mine.py:forest"}))
    session.put({layout.TRAINED: None})
    facts = facts_of(session)
    assert "mine.py:forest, which may be nonlinear" in facts["Training, in the computer"]
    assert not any("λ" in name for name in facts)
