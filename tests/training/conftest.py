import pytest

from samv_keras.training import projection


@pytest.fixture
def many_rows(monkeypatch):
    """Over 50 rows then count as many, and are fine-tuned on."""
    monkeypatch.setattr(projection, "MIN_ROWS_FOR_AXES", 1)
    monkeypatch.setattr(projection, "MAX_ROWS_FOR_AXES", 50)
