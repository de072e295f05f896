import numpy as np
import pytest

from labelm.config import BenchConfig, Config, EncodingConfig
from labelm.learning import Goal, Repartitions, Scaling, TrainingSet
from labelm.learning.descent import gradient
from labelm.learning.mask_training import FilteredUnits, OpticalUnits
from labelm.learning.masks import centring, draw_masks, learn_masks
from labelm.learning.networks import rectifiers
from labelm.machine import Machine, Problem
from labelm.machine.mask_encodings import TrainedMaskEncoder
from labelm.optics import NODES, Filter, FilterParameters, NodeTransfer, Notches, Setting, Settings
from labelm.optics.masks import lit_nodes, mapped, written_lines
from labelm.tasks import Task

MODEL = BenchConfig().expected.changed(
    theta_rad=0.4, input_filter=FilterParameters(attenuation_error=0.05, reversed_phase=True)
)
LINES = written_lines(MODEL)
GOALS = [Goal("classification", 2), Goal("classification", 3), Goal("regression")]


def prepared(features):
    scaling = Scaling.fit(features)
    return scaling, scaling.apply(features)


def trained(scaling, scaled, target, count, effort):
    masks, readout = learn_masks(scaling, scaled, target, Goal("regression"), MODEL, NODES, count, 0, effort)
    encoder = TrainedMaskEncoder(scaling, masks, NodeTransfer.of(MODEL, LINES, NODES), readout)
    return encoder, encoder.hidden_layer(scaled, lambda fields: encoder.transfer.nodes(fields, LINES))


@pytest.mark.parametrize(
    ("goal", "kind"),
    [(GOALS[0], "nodes"), (GOALS[1], "digital"), (GOALS[2], "nodes"), *((GOALS[1], n) for n in (1, 2, 4))],
)
def test_the_gradient_agrees_with_finite_differences(goal, kind):
    rng = np.random.default_rng(0)
    nodes = OpticalUnits([NodeTransfer.of(MODEL, LINES, NODES)])
    units, sums, count, settings = nodes, 2 * len(LINES), 2 * len(NODES), [rng.normal(size=(2, len(LINES)))]
    if kind == "digital":
        units, sums, count, settings = rectifiers, 7, 7, []
    elif kind != "nodes":  # three settles, on so many photodiodes
        units, count = FilteredUnits(nodes, kind), 2 * 3 * kind
        settings.append(rng.normal(size=(2, len(NODES), 3, max(kind, 2))))
    parameters = [rng.normal(size=(4, sums)), *settings, 0.1 * rng.normal(size=(count + 1, goal.outputs))]
    batch = rng.normal(size=(9, 3)), goal.encode(np.arange(9.0) % (goal.classes or 4)), rng.uniform(1, 2, 9)

    def assess(values):  # the same noise each time
        return gradient(values, units, goal, batch, np.random.default_rng(1))

    for which, slope in enumerate(assess(parameters)[1]):
        for _ in range(5):
            step = [1e-6 * rng.normal(size=each.shape) * (n == which) for n, each in enumerate(parameters)]
            up, down = (
                assess([p + sign * s for p, s in zip(parameters, step, strict=True)])[0] for sign in (1, -1)
            )
            assert (slope * step[which]).sum() == pytest.approx((up - down) / 2, rel=1e-5)


def test_training_sees_the_light_that_the_filters_give():
    features = np.random.default_rng(0).normal(size=(40, 3))
    scaling, scaled = prepared(features)
    encoder, hidden = trained(scaling, scaled, features[:, 0], count=2, effort=0.02)
    notches, inputs = Notches(NODES, MODEL.ports), Filter.writing(encoder.fields(scaled[:1]))
    assert all(0 <= each.attenuation_db.min() <= each.attenuation_db.max() <= 30 for each in inputs)
    read = MODEL.read(Settings.of([Setting(first, second) for first in inputs for second in notches.filters]))
    nodes = read.reshape(2, -1, 2)[:, notches.step, notches.photodiode].ravel()
    # A notch passes 97.5 % of its line.
    np.testing.assert_allclose(nodes, 0.975 * hidden[0], 0.01, 1e-4)


def fitted_to_xor(method, model):
    """Returns an encoder of two masks, and its test rows. No linear rule tells their two classes apart."""
    features = np.random.default_rng(0).uniform(-1, 1, (1000, 2))
    target = (features.prod(axis=1) > 0).astype(float)
    task = Task("xor", "classification", features, ("a", "b"), target, "y", classes=("unlike", "like"))
    is_training = np.arange(1000) < 400
    problem = Problem(task, Goal.of(task), Repartitions(is_training[None]))
    config = Config.model_construct(encoding=EncodingConfig(method=method, masks=2))
    encoding = Machine.of(config).encoding
    encoder = encoding.fit(problem, 0, model, NODES, effort=0.1)
    on_a_line = {"random": 3, "trained": 4}[method]  # two features, a constant, and a trained attenuation
    assert encoder.digital_sizes["digital_parameters"] == on_a_line * 2 * len(encoder.masks.lines)
    return encoder, features[~is_training], target[~is_training]


@pytest.mark.parametrize(("m2", "lowest", "highest"), [(2.18, 0.9, 1.0), (0.0, 0.45, 0.55)])
def test_a_trained_mask_scores_chance_unless_the_light_is_mixed(m2, lowest, highest):
    model = BenchConfig().ideal().changed(m2=m2)
    encoder, features, target = fitted_to_xor("trained", model)
    hidden = encoder.hidden_layer(encoder.inputs(features), model.hidden_power)
    assert lowest < (GOALS[0].decide(encoder.readout.outputs(hidden)) == target).mean() <= highest
    assert (np.ptp(hidden, axis=0).max() < 1e-12) == (m2 == 0)


@pytest.mark.parametrize("method", ["random", "trained"])
def test_the_filter_gets_affine_phases_and_fixed_attenuations_also_beyond_the_training_range(method):
    encoder, _, _ = fitted_to_xor(method, MODEL)
    ends = np.random.default_rng(1).uniform(-20, 20, (2, 2))
    rows = np.array([ends[0], ends.mean(axis=0), ends[1]])
    first, middle, last = (Filter.writing(row)[1] for row in encoder.fields(encoder.inputs(rows)))
    np.testing.assert_allclose(first.attenuation_db, middle.attenuation_db, atol=1e-9)
    np.testing.assert_allclose(last.attenuation_db, middle.attenuation_db, atol=1e-9)
    bend_rad = first.phase_rad - 2 * middle.phase_rad + last.phase_rad
    np.testing.assert_allclose(np.exp(1j * bend_rad), 1, atol=1e-9)
    assert not first.is_like(last)


def test_weights_are_corrected_for_nodes_that_read_otherwise():
    rng = np.random.default_rng(0)
    features = rng.uniform(-1, 1, (300, 4))
    scaling, scaled = prepared(features)
    target = features[:, 0] * features[:, 1]
    encoder, hidden = trained(scaling, scaled, target, count=1, effort=0.15)
    outputs = encoder.rule.former_outputs(scaled)
    assert (outputs[:, 0] - target).std() < 0.2 * target.std()

    def corrected():
        return encoder.rule.train(TrainingSet(hidden, target, inputs=scaled), Goal("regression"))

    np.testing.assert_allclose(corrected().weights, encoder.readout.weights)
    hidden *= rng.uniform(0.6, 1.4, len(NODES))
    before, after = (np.abs(each.outputs(hidden) - outputs).mean() for each in (encoder.readout, corrected()))
    assert after < before / 10


def test_inputs_do_not_depend_on_a_features_unit():
    features = np.random.default_rng(0).normal(size=(200, 3)) * [1, 30, 1000]
    scaling, scaled = prepared(features)
    inputs = mapped(scaled, centring(scaling, scaled))
    np.testing.assert_allclose(inputs, (features - features.mean(axis=0)) / features.std(axis=0) / 3**0.5)


def test_images_keep_their_principal_components_in_proportion():
    images = np.random.default_rng(0).integers(0, 256, (300, 70)).astype(np.uint8)
    scaling = Scaling.fit(images, 5)
    scaled = scaling.apply(images)
    singular = np.linalg.svd(images - images.mean(axis=0), compute_uv=False)[:5]
    sizes = mapped(scaled, centring(scaling, scaled)).std(axis=0)
    np.testing.assert_allclose(sizes, singular / np.linalg.norm(singular))


def test_more_random_masks_leave_the_first_as_they_are():
    scaling, scaled = prepared(np.random.default_rng(0).normal(size=(20, 3)))
    few, many = (draw_masks(scaling, scaled, MODEL, count, 5).fields(scaled) for count in (2, 5))
    np.testing.assert_allclose(few, many[:, :2])
    np.testing.assert_allclose(np.abs(many), 1)


def test_the_lit_lines_follow_the_comb():
    wide = MODEL.changed(m1=16.0)
    assert wide.comb_power(written_lines(wide)).sum() > 0.999
    assert (
        wide.hidden_power(np.ones(81), lit_nodes(wide)).sum()
        > 0.999
        > 0.9
        > wide.hidden_power(np.ones(81)).sum()
    )


def test_a_mask_does_not_learn_the_noise_of_a_short_table_by_heart():
    rng = np.random.default_rng(0)
    features = rng.random((1100, 6))
    truth = np.sin(3 * features[:, 0]) + features[:, 1] * features[:, 2]
    noisy = truth[:100] + rng.normal(0, 0.2, 100)
    scaling, scaled = prepared(features)
    encoder, _ = trained(scaling, scaled[:100], noisy, 1, 0.3)
    hidden = encoder.hidden_layer(scaled[100:], lambda fields: encoder.transfer.nodes(fields, LINES))
    assert np.std(encoder.readout.outputs(hidden)[:, 0] - truth[100:]) < 0.2  # less than one row's noise
