"""A clean calibration, and a quick fit that starts from it."""

from dataclasses import replace
from unittest import mock

import pytest

from calibrating import calibrate
from labelm.optics.survey_fit import fit_model
from labelm.procedures.calibration import procedure


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return calibrate({}, tmp_path_factory.mktemp("clean"))


@pytest.fixture(scope="module")
def clean_fit(tmp_path_factory):
    fit_or_recall = procedure.fit_model
    with mock.patch.object(procedure, "fit_model", wraps=fit_or_recall) as fitting:
        calibrate({}, tmp_path_factory.mktemp("clean"))
    return fit_or_recall(*fitting.call_args.args, **fitting.call_args.kwargs)


@pytest.fixture
def only_depths(monkeypatch, clean_fit):
    """For tests of the stages before the fit. It starts from the clean bench's, and finds only m1 and m2."""

    def fit_depths(start, survey, batch, noise, priors, search):
        known = start.with_parameters(clean_fit.model.parameters)
        known = min((known.changed(m1=m1) for m1 in (6, 7.87)), key=survey.distance_from)
        fit = fit_model(known, survey, batch, noise, {"m1": 0.5, "m2": 0.3}, search=False)
        return replace(fit, outliers=fit.outliers[:0])

    monkeypatch.setattr(procedure, "fit_model", fit_depths)
