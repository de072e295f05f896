"""Architectures built from `labelm.parts`."""

import ast
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import labelm
from lab import ROOT, Interrupter, opened, stepping, write_config
from labelm import parts
from labelm.session import layout

SMALL = {"task": {"dataset": "iris", "rows": 30}, "training": {"repartitions": 2}}
SHORTER = ["--set", "task.rows=30", "--set", "training.repartitions=2", "--json"]


pytestmark = pytest.mark.usefixtures("cli")


def means(summary):
    return {name: result["mean"] for name, result in summary["results"].items()}


def test_a_copy_of_the_experiment_gives_its_results_with_documented_names_alone(cli):
    source = (ROOT / "labelm" / "procedures" / "experiment.py").read_text("utf-8")
    Path("copied.py").write_text(source, "utf-8")
    (own,) = cli(
        "run", write_config(Path("a.yaml"), SMALL | {"procedure": "copied.py:experiment"}), "--json"
    ).json
    (built_in,) = cli("run", write_config(Path("b.yaml"), SMALL), "--json").json
    assert (own["results"], own["settles"]) == (built_in["results"], built_in["settles"])

    manual = " ".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", manual))))
    used = {node.attr for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Attribute)}
    assert used - documented <= {"append"}
    assert re.findall(r"(?m)^(?:from|import) .*", source) == ["from labelm import Bench, parts"]


@pytest.mark.parametrize(
    ("example", "stop", "names"),
    [
        ("two-layers", 800, ["one layer", "two layers", "two layers in light"]),
        ("spsa", 450, ["trained mask"]),
    ],
)
def test_the_examples_run_are_interrupted_resume_and_replay(cli, example, stop, names):
    shutil.copy(ROOT / "configs" / f"{example}.yaml", ".")
    file = f"{example.replace('-', '_')}.py"
    source = (ROOT / "configs" / file).read_text("utf-8")
    Path(file).write_text(source.replace("ROUNDS = 20", "ROUNDS = 2").replace("BATCH = 24", "BATCH = 10"))
    (planned,) = cli("plan", f"{example}.yaml", *SHORTER).json
    with stepping(Interrupter(stop)):
        (stopped,) = cli("run", f"{example}.yaml", *SHORTER).json
    assert not stopped["complete"]
    (resumed,) = cli("resume", stopped["session"], "--json").json
    assert list(resumed["results"]) == names
    assert min(means(resumed).values()) > 0.6  # chance is a third
    assert all({"linear", "svm"} <= each["same_rows"].keys() for each in resumed["results"].values())
    assert resumed["settles"] < 1.2 * planned["settles"]
    assert cli("replay", resumed["session"], "--json").json[0]["reproduced"] is True


def test_any_weights_give_in_light_what_they_give_digitally_and_the_filter_is_measured_once():
    def procedure(bench):
        repartition = parts.repartitions(bench)[0]
        layer = parts.hidden_layer(bench, np.exp(3j * parts.scaled_features(bench)[:, bench.lines % 4]))
        misses = []
        for seed, outputs in ((0, 1), (1, 2)):
            weights = parts.Readout(np.random.default_rng(seed).normal(size=(31, outputs)), np.ones(outputs))
            (in_light,) = parts.read_in_light(bench, [layer], [weights])
            digital = weights.outputs(layer.power[repartition.test])
            misses.append(np.abs(in_light - digital).max() / np.ptp(digital, axis=0).min())
        return misses

    results = labelm.run(SMALL, procedure=procedure)
    assert max(results.summary["returned"]) < 0.05
    assert (results.tables["steps"]["phase"].astype(str).str.startswith("response")).sum() == 37


def test_predictions_are_scored_on_the_test_rows_alone():
    def procedure(bench):
        guesses = []
        for repartition in parts.repartitions(bench):
            guess = (bench.task.target + 1) % 3
            guess[repartition.test[:3]] = bench.task.target[repartition.test[:3]]
            guess[repartition.training] = bench.task.target[repartition.training]
            guesses.append(guess)
        parts.score(bench, guesses, "a third")

    summary = labelm.run(SMALL, procedure=procedure).summary
    assert means(summary) == {"a third": pytest.approx(3 / 9)}
    assert opened(summary).get(layout.TESTED.of("a third")).predicted.shape == (2, 30)


def open_layer(bench, training_rows=8):
    return parts.hidden_layer(bench, np.ones((30, 31)), parts.repartitions(bench)[0].training[:training_rows])


def test_only_the_rows_asked_for_are_measured_and_a_replay_refuses_other_weights_in_light():
    def with_weights(weights):
        def procedure(bench):
            training = parts.repartitions(bench)[0].training[:6]
            fields = np.exp(3j * parts.scaled_features(bench)[:, bench.lines % 4])
            layer = parts.hidden_layer(bench, fields, [*training[::-1], training[0]])
            assert np.flatnonzero(np.isfinite(layer.power[:, 0])).tolist() == training.tolist()
            assert parts.read_in_light(bench, []) == []
            parts.read_in_light(bench, [layer], [weights])

        return procedure

    results = labelm.run(SMALL, procedure=with_weights(np.arange(31.0)))
    assert (results.tables["steps"]["phase"] == "layer").sum() == 6 * 16
    with pytest.raises(labelm.LabelmError, match="Other weights were put in light"):
        labelm.replay(results.path, procedure=with_weights(np.ones(31)))


def task_layers(bench):
    return parts.measure_task(bench, parts.fit_encoders(bench))


def first_weights(bench):
    return parts.train(bench, open_layer(bench), parts.repartitions(bench)[0])


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        (lambda bench: parts.score(bench, np.zeros((9, 3))), "a list with an array for each repartition"),
        (lambda bench: parts.score(bench, [np.zeros((8, 3))]), "has 9 test rows"),
        (lambda bench: parts.score(bench, [np.full((9, 3), np.nan)]), "counts every test row"),
        (lambda bench: parts.score(bench, [np.full(9, 0.5)]), "a class's number"),
        (lambda bench: parts.score(bench, [np.zeros(9)], "summary"), "that name is taken"),
        (lambda bench: parts.hidden_layer(bench, np.ones((3, 30))), "odd number"),
        (lambda bench: parts.hidden_layer(bench, np.ones((3, 31)), rows=[3]), "from 0 to 2"),
        (
            lambda bench: parts.train(
                bench, parts.hidden_layer(bench, np.ones((3, 31))), parts.repartitions(bench)[0]
            ),
            "a field for each row of the task",
        ),
        (
            lambda bench: parts.read_in_light(
                bench, [parts.hidden_layer(bench, np.ones((30, 31)))], [np.ones(30)]
            ),
            "Give 31 × outputs",
        ),
        (lambda bench: parts.score(bench, [["setosa"] * 9]), "takes numbers"),
        (lambda bench: parts.hidden_layer(bench, "bright"), "no array of numbers"),
        (lambda bench: parts.hidden_layer(bench, np.ones((0, 31))), "at least one row"),
        (lambda bench: parts.hidden_layer(bench, [[1], [np.nan]]), "in row 1"),
        (lambda bench: parts.measure_task(bench, np.ones((30, 31))), "`fit_encoders`"),
        (lambda bench: parts.read_in_light(bench, open_layer(bench)), "a list with a layer"),
        (lambda bench: parts.read_in_light(bench, [open_layer(bench)], np.ones(31)), "`weights` as a list"),
        (lambda bench: parts.read_in_light(bench, [open_layer(bench)], [print]), "Only weights"),
        (
            lambda bench: parts.read_in_light(
                bench, [open_layer(bench)] * 2, [np.ones(31), np.ones((31, 2))]
            ),
            "differ in outputs",
        ),
        (lambda bench: parts.train(bench, open_layer(bench, 3), parts.repartitions(bench)[0]), "3 training"),
        (
            lambda bench: parts.digital_outputs(
                bench, open_layer(bench), parts.repartitions(bench)[1], first_weights(bench)
            ),
            "weights serve repartition 0",
        ),
        (
            lambda bench: parts.read_in_light(bench, [open_layer(bench)] * 2, [first_weights(bench)] * 2),
            "weights serve repartition 0",
        ),
        (
            lambda bench: parts.keep_weights(bench, [open_layer(bench)], [first_weights(bench)]),
            "`measure_task`",
        ),
        (lambda bench: parts.keep_weights(bench, task_layers(bench), [first_weights(bench)]), "`train`"),
        (lambda bench: parts.keep_weights(bench, task_layers(bench), [parts.Readout(1, 0)]), "`train`"),
        (lambda bench: parts.keep_weights(bench, task_layers(bench), []), "`train`"),
        (lambda bench: bench.spectrum(np.zeros(30)), "one for each of the 31"),
    ],
)
def test_a_mistake_is_refused_while_planning(mistake, complaint):
    with pytest.raises(labelm.InputError, match=complaint):
        labelm.plan(SMALL, procedure=mistake)


@pytest.mark.parametrize(
    ("trained", "tested"), [((0, 0), (0, 1)), ((1,), (0,)), ((1,), (1,))], ids=["once", "moved", "misplaced"]
)
def test_score_refuses_the_outputs_of_another_repartitions_weights(trained, tested):
    def scoring(trained, tested):
        def procedure(bench):
            layer = task_layers(bench)[0]
            splits = parts.repartitions(bench)
            weights = [parts.train(bench, layer, split) for split in splits]
            pairs = zip(trained, tested, strict=True)
            parts.score(bench, [weights[w].outputs(layer.power[splits[t].test]) for w, t in pairs])

        return procedure

    assert labelm.plan(SMALL, procedure=scoring((0, 1), (0, 1)))["settles"]
    with pytest.raises(labelm.InputError, match="weights that serve repartition"):
        labelm.plan(SMALL, procedure=scoring(trained, tested))


def test_a_replay_names_the_key_that_would_need_other_readings():
    def procedure(bench):
        task_layers(bench)
        bench.spectrum({2: float(parts.repartitions(bench)[0].test.mean())})

    path = labelm.run(SMALL, procedure=procedure).path
    with pytest.raises(labelm.InputError, match="seed"):
        labelm.replay(path, {"seed": 3}, procedure=procedure)


def test_a_spectrum_takes_an_array_like_the_one_it_returns():
    with labelm.bench({"model": {"ideal": True}}) as bench:
        by_array = bench.spectrum(np.where(bench.lines == 7, 10.0, 0.0), phase_rad=list(0.1 * bench.lines))
        by_line = bench.spectrum({7: 10.0}, phase_rad={line: 0.1 * line for line in range(-15, 16)})
        assert by_array == pytest.approx(by_line)
        assert by_array != pytest.approx(bench.spectrum(), abs=1e-3)
    with pytest.raises(labelm.InputError, match="measured by hand"):
        labelm.replay(next(Path().rglob("*.h5")))


COIN_TOSSES = np.random.default_rng(0).random((40, 3)), np.random.default_rng(1).integers(0, 2, 40)
LEARNING = {"encoding": {"method": "trained"}, "training": {"repartitions": 2}}


def on_the_first_layer(bench):
    layers = parts.measure_task(bench, parts.fit_encoders(bench))
    parts.train(bench, layers[0], parts.repartitions(bench)[1])


def on_a_layer_made_of_it(bench):
    layers = parts.measure_task(bench, parts.fit_encoders(bench))
    for repartition in parts.repartitions(bench):
        parts.train(bench, parts.hidden_layer(bench, np.sqrt(np.clip(layers[0].power, 0, 1))), repartition)


def read_from_the_first_layer(bench):
    layers = parts.measure_task(bench, parts.fit_encoders(bench))
    second = parts.repartitions(bench)[1]
    parts.digital_outputs(bench, layers[0], second, parts.train(bench, layers[1], second))


def with_one_encoder_for_all(bench):
    parts.measure_task(bench, parts.fit_encoders(bench)[:1] * 2)


@pytest.mark.parametrize(
    "procedure",
    [on_the_first_layer, on_a_layer_made_of_it, read_from_the_first_layer, with_one_encoder_for_all],
)
def test_a_layer_whose_encoder_saw_a_repartitions_test_rows_is_refused_for_it(procedure):
    with pytest.raises(labelm.InputError, match="serves repartition 0 alone"):
        labelm.plan(LEARNING, data=COIN_TOSSES, procedure=procedure)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (lambda bench, layer, split: (bench, layer.power, split), "needs a layer, and got ndarray"),
        (lambda bench, layer, split: (bench, [layer], split), "needs a layer, and got list"),
        (lambda bench, layer, split: (bench, layer, 0), "needs a repartition, and got int"),
        (lambda bench, layer, split: (layer, split, bench), "takes the bench first"),
    ],
)
def test_train_says_what_it_needs(arguments, named):
    def procedure(bench):
        layer = parts.measure_task(bench, parts.fit_encoders(bench))[0]
        parts.train(*arguments(bench, layer, parts.repartitions(bench)[0]))

    with pytest.raises(labelm.InputError, match=named):
        labelm.plan(SMALL, procedure=procedure)
