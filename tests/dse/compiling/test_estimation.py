import numpy as np
import onnx
import pytest

import dse
from experiments.motor.__main__ import classifier, vibrations
from tests.dse.simulated import small_model

FIGURES = ("cycles", "sram_bytes", "flash_bytes", "latency_ms", "energy_uj")


def assert_close(estimate, compiled):
    for name in FIGURES:
        assert getattr(estimate, name) == pytest.approx(getattr(compiled.figures, name), rel=0.05)


@pytest.mark.parametrize("options", [{}, {"max_sram": "9k", "clock": "48MHz"}])
def test_bytes_are_estimated_as_they_compile_and_nothing_is_written(tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    estimate = dse.estimate(small_model(), board="nucleo-u575zi", **options)
    assert not list(tmp_path.iterdir())
    assert_close(estimate, dse.compile(small_model(), "lib", board="nucleo-u575zi", **options))


def test_a_float_model_needs_no_data_and_its_dead_filters_count(tmp_path):
    samples, labels = vibrations(60, np.random.default_rng(0))
    onnx.save(model := classifier(16, samples, labels), path := tmp_path / "m.onnx")
    np.save(data := tmp_path / "samples.npy", samples)
    compiled = dse.compile(
        path, tmp_path / "lib", calibration=data, accept_loss=True, board="STM32U575ZI"
    )
    first = model.graph.initializer[0]
    first.raw_data = first.raw_data[:108].ljust(len(first.raw_data), b"\0")
    onnx.save(model, path)
    assert_close(dse.estimate(path, board="STM32U575ZI"), compiled)
    assert len(dse.fit(path, calibration=data, accept_loss=True, family="G47"))


def test_what_cannot_fit_is_refused():
    with pytest.raises(dse.NoResultError, match="Nothing fits in 100 bytes of SRAM"):
        dse.estimate(small_model(), max_sram=100)
