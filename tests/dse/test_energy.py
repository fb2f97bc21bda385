import csv
import json

import pytest

import dse
from dse.cli import main
from dse.energy import ERROR, Power
from tests.dse.simulated import write_model


def test_the_published_energies_are_reproduced(shared, figure):
    errors = []
    with (shared / "ruler-v2/energy.csv").open() as file:
        # The energy of an mlperf-sww row includes idling.
        rows = [r for r in csv.DictReader(file) if r["energy_uj"] and r["model"] != "mlperf-sww"]
    for row in rows:
        supply = "smps" if "SMPS" in row["supply"].upper() else "ldo"
        if draw := Power(volts=row["volts"]).draw("", row["chip"].upper(), supply):
            cycles = float(row["latency_ms"]) * float(row["clock_hz"]) / 1000
            errors.append(abs(draw.microjoules(cycles) / float(row["energy_uj"]) - 1))
    within = sum(error <= ERROR for error in errors)
    figure("energy", "rows", {"published rows covered": len(errors), "within 20%": within})
    assert len(errors) >= 90
    assert within >= 0.95 * len(errors)


def test_a_users_figure_comes_first_and_none_is_invented():
    power = Power.of({"cycle_energy": {"U5": "100pJ", "STM32U575ZI": "10uA/MHz"}, "volts": "2V"})
    assert power.draw("STM32U575xI", "U575").picojoules == pytest.approx(20)
    assert power.draw("STM32U585xI", "U585").picojoules == pytest.approx(100)
    assert power.draw("STM32L4R5xI", "L4R5").picojoules == 430
    assert power.draw("STM32G031x8", "G031") is None


def test_mean_power_and_a_batterys_life():
    power = Power.of({"volts": "3V", "idle_current": "10uA", "battery": "100mAh"})
    life = power.life(energy_uj=73, latency_ms=100, period=1)
    assert life.mean_power_uw == pytest.approx(73 + 27)
    assert life.idle_share == pytest.approx(0.27)
    assert life.battery_days == pytest.approx(0.1 * 3 / 100e-6 / 24)


def test_compile_gives_energy_only_where_it_is_known(tmp_path, capsys):
    def compiled(*options):
        words = ["compile", str(write_model(tmp_path)), "-o", str(tmp_path / "lib"), "--json"]
        assert main([*words, *options]) == 0
        return json.loads(capsys.readouterr().out)

    known = compiled("--board=nucleo-u575zi", "-u", "input.period=1s", "--idle-current=2uA")
    assert known["energy_uj"] == pytest.approx(known["cycles"] * 154e-6)
    assert known["energy_error"] == ERROR
    assert known["mean_power_uw"] > known["energy_uj"]
    assert compiled("--board=nucleo-f446re")["energy_uj"] is None
    assert compiled()["energy_uj"] is None


def test_the_slowest_clock_meets_the_deadline_and_the_next_does_not(tmp_path):
    model, part = write_model(tmp_path), "STM32G474RE"
    options = {"board": part, "clock": "slowest", "max_latency": "40ms"}
    figures = dse.compile(model, tmp_path / "lib", **options).figures
    slower = dse.estimate(model, board=part, clock=figures.clock_hz - 10**6)
    assert figures.latency_ms * 1.5 <= 40 < slower.latency_ms * 1.5
    with pytest.raises(dse.InputError, match="needs a deadline"):
        dse.estimate(model, board=part, clock="slowest")


def test_fit_orders_by_energy_at_a_clock(tmp_path):
    parts = dse.fit(
        write_model(tmp_path), family=["U3", "U57", "G0"], order="energy", clock="48MHz"
    )
    assert parts.energy_uj.is_monotonic_increasing
    assert [name[5:7] for name in parts.part.iloc[[0, -1]]] == ["U3", "U5"]
    assert set(parts.clock_hz) == {48_000_000}
