"""The report of a study over several candidates."""

import pytest

from tests.dse.results.report.test_browser import cells, chosen, visit
from tests.dse.study.choice import study


@pytest.fixture(scope="module")
def choice(tmp_path_factory):
    return study(tmp_path_factory.mktemp("choice"))


def plotted(page):
    traces = page.locator("#front").evaluate("plot => plot.data.filter((t) => t.customdata)")
    return {trace["name"]: sorted(trace["customdata"]) for trace in traces}


def test_points_are_coloured_and_filtered_and_the_absent_are_explained(choice, page):
    visit(page, choice)
    rows = choice.leaderboard(all=True)
    assert plotted(page) == rows.groupby("model").trial.agg(list).to_dict()
    assert chosen(page) == choice.pick()["trial"]
    page.select_option("#choose-colour", "board")
    page.select_option("#choose-model", "small")
    assert plotted(page) == rows[rows.model == "small"].groupby("board").trial.agg(list).to_dict()
    assert rows.model[chosen(page)] == "small"
    page.select_option("#choose-board", "STM32G431xB")
    page.reload()
    assert "No trial is of that kind" in page.inner_text("#budget-result")
    assert {line[4] for line in cells(page, "#candidates")} == {
        "Left out, since the chip's energy is not known"
    }
    assert choice.folder.picture.read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_the_page_picks_as_the_command_does(choice, page):
    visit(page, choice)
    energy = f"{choice.leaderboard().energy_uj.median():.3f}uJ"
    for goal, limits in [
        ("", {"max_latency": "10ms"}),
        ("", {"max_energy": energy}),
        ("", {"min_accuracy": "99%"}),
        ("latency", {"max_price": "8"}),
        ("energy", {"min_accuracy": "99%"}),
        ("accuracy", {}),
    ]:
        for field in page.locator("#budget input").all():
            name = field.get_attribute("id").removeprefix("max-")
            field.fill(limits.get(f"max_{name}") or limits.get(f"min_{name}", ""))
        page.select_option("#choose-goal", goal)
        assert chosen(page) == choice.pick(minimize=goal, **limits)["trial"], (goal, limits)
