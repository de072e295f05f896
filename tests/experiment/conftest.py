import pytest


@pytest.fixture
def no_fit(monkeypatch):
    """The check of the model reads its further patterns, but leaves the model as it is."""
    monkeypatch.setattr("labelm.experiment.design.model_check._fitted", lambda station, model, *_: model)
