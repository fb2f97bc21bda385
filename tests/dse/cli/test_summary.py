from dse.cli.summary import compare_runs, describe_run
from dse.tables import leaderboard_table
from tests.dse.simulated import simulate


def test_the_region_is_named_where_the_whole_front_shares_it(tmp_path, monkeypatch):
    monkeypatch.setattr("dse.results.report.draw_front", lambda *_: b"")
    run = simulate(tmp_path, {"search.trials": 1}).run
    slow = run.rows()[0] | {"arena_region": "axi", "pareto": False}
    fast = slow | {"trial": 1, "arena_region": "dtcm", "pareto": True, "cycles": 1, "latency_ms": 1}
    for text in (describe_run(run, [slow, fast]), leaderboard_table([fast])):
        assert "arena_region" in text
        assert "dtcm" in text
    assert compare_runs([(run, [slow, fast])]).count("B of dtcm") == 3
    assert " B of " not in compare_runs([(run, [fast])])
