"""The report as its reader uses it."""

import re
import shlex
import shutil
import subprocess
import warnings
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import expect

import dse
from dse.cli import main
from dse.errors import InputError, NoResultError
from dse.limits import Limits
from dse.results.report.page import render_page
from dse.results.runs.choosing import nearest_misses
from dse.results.runs.leaderboard import EXACT
from dse.search_spaces.choices import format_ranges
from tests.codegen.state.models import make, wake_word
from tests.dse.simulated import SimulatedBoard, simulate

FIELDS = {"sram": "max_sram", "flash": "max_flash", "latency": "max_latency"}
AXES = {"front": ("sram_bytes", "latency_ms"), "accuracy": ("flash_bytes", "accuracy")}


def visit(page, run, rows=None):
    """Open the run's report, after writing it anew if `rows` are given."""
    path = run.folder.report
    if rows is not None:
        path.write_text(render_page(run.folder, run.contents, rows, running=False), "utf-8")
    page.goto(path.as_uri())


def chosen(page):
    """The trial that the command, the bar, the heading and the table must all name."""
    texts = page.locator("#command, #summary, #chosen-title").all_text_contents()
    named = {int(re.search(r"(?:^Trial|--trial) (\d+)", text)[1]) for text in texts}
    (trial,) = named | {int(page.get_attribute("#trials .chosen", "data-trial"))}
    return trial


def copied(page):
    page.click("#copy")
    expect(page.locator("#copy")).to_have_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")


def place_of(page, row, plot="front"):
    page.locator(f"#{plot}").scroll_into_view_if_needed()
    return page.locator(f"#{plot}").evaluate(
        """(plot, [x, y]) => {
            const [{ xaxis, yaxis }, box] = [plot._fullLayout, plot.getBoundingClientRect()];
            return [box.x + xaxis._offset + xaxis.l2p(x), box.y + yaxis._offset + yaxis.l2p(y)];
        }""",
        [row[key] for key in AXES[plot]],
    )


def click_at(page, x, y):
    page.mouse.click(x, y)
    page.wait_for_timeout(320)  # or the next is a double click


def click_row(page, trial):
    page.click(f"#trials [data-trial='{trial}'] td:nth-child(2)")


def cells(page, table):
    return page.locator(f"{table} tbody tr").evaluate_all(
        "lines => lines.map((line) => [...line.cells].map((cell) => cell.textContent))"
    )


def type_budget(page, budget):
    page.locator("#budget input").evaluate_all(
        """(fields, budget) => {
            for (const field of fields) field.value = budget[field.id.slice(4)] ?? "";
            fields[0].dispatchEvent(new Event("input", { bubbles: true }));
        }""",
        budget,
    )


def options_of(budget):
    return {FIELDS.get(kind, "min_accuracy"): text for kind, text in budget.items()}


def picked(run, **budget):
    with warnings.catch_warnings(action="ignore"):
        return run.pick(**options_of(budget))["trial"]


def front_by_sram(run):
    return sorted((row for row in run.rows() if row["pareto"]), key=lambda row: row["sram_bytes"])


def test_the_page_shows_exact_failed_and_mismatched_trials(run, page):
    visit(page, run)
    legend = set(page.locator("#front .legendtext").all_text_contents())
    assert {"front", "layer by layer", "SRAM limit, 24,576 B", "latency limit, 40 ms"} <= legend
    assert chosen(page) == picked(run)
    layout = run.folder.read_detail(picked(run)).layout
    assert page.locator("#layers .point").count() == len(layout.layers)
    assert page.locator("#memory .barlayer .point").count() == len(layout.buffers)
    assert page.locator("#progress .point").count() == 9
    assert run.contents.first.identity.compiler in page.inner_text("#tools")

    assert page.locator("#failures td:first-child").all_inner_texts() == ["2", "1"]
    assert "<b>differs</b>" in page.inner_text("#failures")
    page.uncheck("#only-front")
    last = [(line[0], line[5].split(":")[0]) for line in cells(page, "#trials")[9:]]
    assert last == [("3", "failed"), ("5", "failed"), ("6", "mismatch")]
    click_row(page, 6)
    page.goto(f"{run.folder.report.as_uri()}#trial=6&all=true")
    assert chosen(page) == picked(run)
    page.click("#trials th >> text=SRAM")
    sizes = [int(line[3].replace(",", "")) for line in cells(page, "#trials")[:9]]
    assert sizes == sorted(sizes)

    for width in (1120, 1000, 360):
        page.set_viewport_size({"width": width, "height": 800})
        page.wait_for_function(
            "() => [document.documentElement, ...document.querySelectorAll('section')]"
            ".every((box) => box.scrollWidth <= box.clientWidth)"
        )


@pytest.mark.slow
def test_copy_takes_the_command_that_is_shown(run, page):
    visit(page, run)
    smallest, *_, fastest = front_by_sram(run)
    steps = {
        "type": lambda: page.fill("#max-sram", "") or page.type("#max-sram", "24k"),
        "point": lambda: click_at(page, *place_of(page, smallest)),
        "row": lambda: click_row(page, smallest["trial"]),
        "tab": lambda: page.keyboard.press("Tab"),
    }
    for order in ("type point", "point type", "type row", "type point tab", "row type tab"):
        for step in order.split():
            steps[step]()
        expected = fastest if order.removesuffix(" tab").endswith("type") else smallest
        command = page.inner_text("#command")
        assert (copied(page), chosen(page)) == (command, expected["trial"]), order
        assert shlex.split(command)[2:5] == [str(run.path), "--trial", str(expected["trial"])]
    steps["row"]()
    assert page.inner_text("#copy") == "Copy"


def overlap_listed(page, plot):
    buttons = page.locator(f"#{plot}-overlap button")
    return [int(value) for value in buttons.evaluate_all("all => all.map((one) => one.value)")]


@pytest.mark.slow
def test_a_click_chooses_the_trial_that_the_tooltip_names(run, page, tmp_path):
    run = dse.load_run(shutil.copytree(run.path, tmp_path / "run"))
    rows, front, under = run.rows(), front_by_sram(run), {}
    for row in front:
        under[row["trial"]] = [len(rows), len(rows) + 1]
        for more in (0, 40):
            worse = {"sram_bytes": row["sram_bytes"] + more, "pareto": False, "origin": "guided"}
            run.folder.write_detail(len(rows), run.folder.read_detail(row["trial"]))
            rows.append(row | worse | {"trial": len(rows)})
    visit(page, run, rows)
    for row, shift in [*((row, 0) for row in front), (front[-1], 7), (front[-1], -7)]:
        x, y = place_of(page, row)
        page.mouse.move(x + shift, y)
        named = int(page.inner_text("#tooltip").split()[1])
        click_at(page, x + shift, y)
        assert chosen(page) == named
        if not shift:
            assert named == row["trial"]
            assert set(under[named]) < set(overlap_listed(page, "front"))
    for trial in under[front[-1]["trial"]]:
        page.click(f"#front-overlap [value='{trial}']")
        assert chosen(page) == trial
    assert "is at least as fast and as small" in page.inner_text("#off-front")

    x, y = place_of(page, front[0])
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 60, y + 60, steps=2)
    page.mouse.up()
    assert chosen(page) == trial, "a drag only zooms"
    is_whole = "() => document.getElementById('front').layout.xaxis.autorange"
    assert not page.evaluate(is_whole)
    page.mouse.dblclick(x + 30, y + 30)
    page.wait_for_function(is_whole)


@pytest.mark.slow
@pytest.mark.parametrize("plot", AXES)
def test_overlapping_trials_of_other_models_can_all_be_reached(traded, page, plot):
    visit(page, traded)
    rows, reached = traded.rows(), set()
    for row in rows:
        if row["trial"] not in reached:
            place = place_of(page, row, plot)
            page.mouse.move(*place)
            tooltip = page.inner_text("#tooltip")
            click_at(page, *place)
            trial = chosen(page)
            assert tooltip.startswith(f"trial {trial}\n")
            assert rows[trial]["recipe"] in tooltip
            reached |= {trial, *overlap_listed(page, plot)}
    assert reached == set(range(len(rows)))


def check_budget(page, run, budget):
    """The page must choose, or refuse, as `dse export` does."""
    type_budget(page, budget)
    rows, words = [row for row in run.rows() if row["state"] in EXACT], "#budget-result"
    try:
        limits = Limits.from_options(**options_of(budget)).over(run.contents.first.limits)
        assert chosen(page) == picked(run, **budget), budget
        assert page.inner_text(words).startswith(f"Trial {chosen(page)} is ")
    except InputError:
        assert "is no limit" in page.inner_text(words), budget
        return
    except NoResultError:
        ranked = [row for row in rows if row["timing"] == "measured"] or rows
        miss = nearest_misses(ranked, limits)[0]
        said = re.sub(r" \(by .*?\)", "", page.inner_text(words))
        assert said.endswith(f"miss is trial {miss['trial']}: {limits.describe_excess(miss)}.")
        assert "Over the budget" in page.inner_text("#summary")
    over = [row["trial"] for row in rows if limits.describe_excess(row)]
    marked = page.locator("#trials .over button").all_text_contents()
    crossed = page.locator("#front").evaluate(
        "plot => plot.data.filter((t) => t.marker?.symbol === 'x').flatMap((t) => t.customdata)"
    )
    assert set(map(int, marked)) == set(crossed) == set(over), budget


@pytest.mark.slow
def test_a_budget_is_read_and_met_as_dse_export_does(run, page):
    visit(page, run)
    page.uncheck("#only-front")
    smallest, middle, *_ = front_by_sram(run)
    size, time = middle["sram_bytes"], middle["latency_ms"]
    sizes = (str(size), f"{size - 1:,} bytes", hex(size), "23.5 KiB", "1,500k", "28.000", "lots")
    for budget in (
        *({"sram": text} for text in sizes),
        *({"latency": f"{time * factor:.6f}ms"} for factor in (0.1, 1, 1.079, 1.081, 1.5)),
        {"sram": "1M", "latency": "1s"},
        {"sram": str(smallest["sram_bytes"]), "flash": "2k", "latency": "900us"},
        {},
        {"sram": str(smallest["sram_bytes"] - 100)},
    ):
        check_budget(page, run, budget)
    assert "(by 100 B)" in page.inner_text("#budget-result")


@pytest.mark.slow
def test_measured_trials_lead_and_are_not_compared_with_modelled_ones(traded, page):
    visit(page, traded)
    rows = traded.rows()
    measured = [row for row in rows if row["timing"] == "measured"]
    assert rows[chosen(page)] in measured
    legend = page.locator("#front .legendtext").all_text_contents()
    assert {"front, modelled", "front, measured"} <= set(legend)
    assert [line[4].strip() for line in cells(page, "#confirmations")[1:]] == ["1.30"] * len(
        measured
    )
    _, baseline, own, change = cells(page, "#figures")[0]
    assert (baseline.split()[1], own.split()[1], change) == ("modelled", "measured", "")
    page.uncheck("#only-front")
    only_modelled = f"{min(row['latency_ms'] for row in measured) * 0.9:.6f}ms"
    least_flash = str(min(row["flash_bytes"] for row in measured))
    for budget in ({"latency": only_modelled}, {"flash": least_flash}, {"accuracy": "0.5"}):
        check_budget(page, traded, budget)


@pytest.mark.slow
def test_what_differs_names_int4_layers_and_explains_its_words(traded, run, page):
    visit(page, traded)
    recipe = traded.contents.first.recipes[-1]
    lossy = next(row for row in traded.rows() if row["recipe"] == recipe.label)["trial"]
    page.uncheck("#only-front")
    click_row(page, lossy)
    knob, before, after = cells(page, "#differences")[0]
    assert (knob, before) == ("int4 weights", "none")
    assert after.split(" ", 1)[1] == format_ranges(recipe.int4).replace("-", "–")
    page.select_option("#against", str(lossy))
    assert page.inner_text("#differences").startswith("Nothing")

    visit(page, run)
    smallest, *_, fastest = (row["trial"] for row in front_by_sram(run))
    click_row(page, smallest)
    page.select_option("#against", str(fastest))
    layers = (run.folder.read_detail(trial).layout.layers for trial in (fastest, smallest))
    pairs = zip(*layers, strict=True)
    swaps = {(a.index, a.variant, b.variant) for a, b in pairs if a.variant != b.variant}
    lines = cells(page, "#differences")
    assert swaps
    assert swaps == {
        (int(index), before, after)
        for choice, before, after in lines
        for index in re.findall(r"\d+", choice * choice.startswith("kernel"))
    }
    explained = set(", ".join(page.locator("#glossary dt").all_text_contents()).split(", "))
    assert {word for _, *names in swaps for name in names for word in name.split("-")} <= explained
    assert {choice.split(" of ")[0] for choice, _, _ in lines} <= explained


def test_the_slowest_layers_and_all_equal_peaks_are_named(run, page, tmp_path):
    copy = dse.load_run(shutil.copytree(run.path, tmp_path / "run"))
    detail = copy.folder.read_detail(picked(run))
    layers = [replace(layer, live_bytes=1000) for layer in detail.layout.layers]
    for position, index in ((0, -1), (4, 4), (8, 8)):
        layers[position] = replace(layers[position], index=index, live_bytes=2000)
    layout = replace(detail.layout, layers=tuple(layers))
    copy.folder.write_detail(picked(run), detail.model_copy(update={"layout": layout}))
    visit(page, copy, copy.rows())
    assert page.inner_text("#peak").startswith(
        "The peak is 2,000 bytes, at the input's preparation (CONV_2D), "
        f"operator 4 ({layers[4].operator}) and operator 8 ({layers[8].operator})."
    )
    assert page.locator("#memory .scatterlayer .point").count() == 3
    cycles, total = detail.layer_cycles, sum(detail.layer_cycles)
    slowest = sorted(range(len(layers)), key=lambda position: -cycles[position])[:5]
    for (name, _, share, *_), position in zip(cells(page, "#slowest"), slowest, strict=True):
        assert name.startswith(f"operator {position} (" if position else "the input's")
        assert share == f"{cycles[position] / total:.1%}"


@pytest.mark.slow
def test_the_arrow_keys_work_after_a_click_and_the_address_keeps_the_choice(run, page):
    visit(page, run)
    rows = front_by_sram(run)
    front = [row["trial"] for row in rows]

    def after(key):
        page.keyboard.press(key)
        return chosen(page)

    page.fill("#max-sram", "24k")
    assert after("ArrowLeft") == front[-1], "in a field, it moves the caret"
    click_at(page, *place_of(page, rows[0]))
    keys = ("ArrowRight", "ArrowDown", "ArrowLeft", "End", "Home", "ArrowLeft")
    assert list(map(after, keys)) == [front[n] for n in (1, 2, 1, -1, 0, 0)]
    page.click("#copy")
    assert after("ArrowRight") == front[1]

    page.uncheck("#only-front")
    for _ in range(2):
        page.get_by_role("button", name="SRAM, B").press("Enter")
        assert page.evaluate("document.activeElement.textContent") == "SRAM, B"
    listed = [int(line[0]) for line in cells(page, "#trials")]
    click_row(page, listed[0])
    assert list(map(after, ("ArrowDown", "ArrowDown", "ArrowUp"))) == [*listed[1:3], listed[1]]
    click_row(page, front[1])
    assert after("ArrowLeft") == front[0]
    expect(page.locator("#command")).to_be_in_viewport()

    page.reload()
    assert (chosen(page), page.input_value("#max-sram")) == (front[0], "24k")
    assert [int(line[0]) for line in cells(page, "#trials")] == listed
    page.go_back()
    expect(page.locator("#command")).to_contain_text(f"--trial {front[1]} ")


@pytest.mark.slow
def test_a_model_with_state_has_streamed_bars_only_in_streams(page, tmp_path):
    (tmp_path / "wake.tflite").write_bytes(make(wake_word))
    updates = {"search.trials": 1, "space.streams": "none"}
    run = simulate(tmp_path, updates, model=tmp_path / "wake.tflite").run
    layout = run.folder.read_detail(0).layout
    assert "rows" in {layer.mode for layer in layout.layers}
    visit(page, run)
    assert page.locator("#layers .legendtext").all_text_contents() == ["whole"]
    assert f"{layout.state_bytes:,} bytes of state" in page.inner_text("#peak")


def arguments_of(command, folder):
    """What a shell in `folder` hands to dse."""
    script = f"dse() {{ printf '%s\\0' \"$@\"; }}; {command}"
    result = subprocess.run(["sh", "-c", script], cwd=folder, capture_output=True, check=True)
    return result.stdout.decode().split("\0")[:-1]


def test_the_command_follows_a_moved_run_and_its_name_stays_text(run, page, tmp_path, monkeypatch):
    monkeypatch.setattr("dse.results.export.lifecycle.png_of", lambda _: b"")
    assert run.path.parent.name not in run.folder.report.read_text()
    name = "it's  $(touch x) `touch x`; <img src=x> ü 100%?#&\"!"
    moved = shutil.copytree(run.path, tmp_path / name)
    visit(page, dse.load_run(moved))
    assert "from any folder" in page.inner_text("#where")
    assert copied(page) == page.inner_text("#command")
    monkeypatch.chdir(tmp_path)
    assert main(arguments_of(copied(page), tmp_path)) == 0
    assert {path.name for path in tmp_path.iterdir()} == {name, "model"}

    folders = {
        "file:///C:/My%20runs/vww/report.html": '"C:/My runs/vww"',
        "file:///C:/100%25/report.html": None,
        "file://wsl.localhost/Ubuntu/run/report.html": None,
        "file:///runs/two%0Alines/report.html": None,
        "file:///runs/%FF/report.html": None,
        "file:///Downloads/report%20(1).html": None,
    }
    assert {url: page.evaluate("url => runFolder(new URL(url))", url) for url in folders} == folders


@pytest.mark.slow
def test_a_served_page_says_where_its_command_works(run, page, tmp_path, monkeypatch):
    served = shutil.copytree(run.path, tmp_path / "run")
    monkeypatch.setattr("dse.results.export.lifecycle.png_of", lambda _: b"")
    page.route("**/*", lambda route: route.fulfill(path=served / "report.html"))
    page.goto("http://127.0.0.1/runs/report.html")
    assert "in the run's folder" in page.inner_text("#where")
    monkeypatch.chdir(served)
    assert main(shlex.split(copied(page))[1:]) == 0
    assert (served / "model/model.h").is_file()


@pytest.mark.slow
def test_a_running_search_is_followed_by_reloading(page, tmp_path, monkeypatch):
    monkeypatch.setattr("dse.study.journal._LEAST_VIEW_SECONDS", 0)
    monkeypatch.setattr("dse.study.journal._VIEW_SHARE", float("inf"))
    monkeypatch.setattr("dse.results.report.draw_front", lambda *_: b"")
    report, stages = tmp_path / "run/report.html", {}

    class Watched(SimulatedBoard):
        def wait(self):
            if report.is_file():
                text = report.read_text("utf-8")
                stages[int(re.search(r"<p>(\d+) trial", text)[1])] = text
            return super().wait()

    run = simulate(tmp_path, {"search.trials": 5}, board=Watched(trouble={0: "build"})).run
    finished = report.read_text("utf-8")
    report.write_text(stages[1], "utf-8")
    visit(page, run)
    assert "still running" in page.inner_text("header")
    assert page.inner_text("#chosen-title") == "There is no exact trial to choose yet"
    assert cells(page, "#trials")[0][4].startswith("failed: hard fault")
    page.keyboard.press("ArrowRight")
    page.fill("#max-sram", "1M")
    assert page.is_hidden("#command")

    report.write_text(stages[2], "utf-8")
    page.reload()
    assert chosen(page) == 1
    report.write_text(finished, "utf-8")
    page.reload()
    assert "still running" not in page.inner_text("header")
    assert chosen(page) == picked(run, sram="1M") != 1


def test_a_released_run_is_shown_even_with_a_trial_lost(page, tmp_path):
    stored = Path(__file__).parents[3] / "released/stored/run"
    run = dse.load_run(shutil.copytree(stored, tmp_path / "run"))
    (run.path / "trials/0.json.gz").unlink()
    visit(page, run, run.rows())
    assert chosen(page) == picked(run)
    assert "streams" in page.inner_text("#differences")
    click_row(page, 0)
    assert page.is_hidden("#copy")
    assert "cannot be exported" in page.inner_text("#where")
