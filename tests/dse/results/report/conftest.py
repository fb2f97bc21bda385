"""One browser and a few simulated runs, which all tests of the report share."""

import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import hil
from dse import oracle
from dse.models.make import Network
from tests.dse.simulated import SimulatedBoard, distortion, simulate, write_model
from tests.tools import need

HOSTILE = "</script><script>window.hacked=1</script><img src=x onerror=window.hacked=1>"
# Chromium reaches out by default.
QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """Its trials 3 and 5 failed, and 6 is a mismatch."""
    folder = tmp_path_factory.mktemp("report")
    board = SimulatedBoard(distortion(1.5), trouble={3: "build", 5: "build", 6: "mismatch"})
    updates = {"search.trials": 12, "limits": {"sram": "24k", "latency": "40ms"}}
    return simulate(folder, updates, board=board, model=write_model(folder, name=HOSTILE)).run


@pytest.fixture(scope="session")
def traded(tmp_path_factory):
    """It has int4 recipes, and a board has measured its front."""
    folder, net = tmp_path_factory.mktemp("traded"), Network(1)
    x = net.fully_connected(net.input((1, 64)), 96, activation="relu")
    model = net.build(net.fully_connected(net.fully_connected(x, 64, activation="relu"), 4))
    (folder / "m.tflite").write_bytes(model)
    samples = np.random.default_rng(0).integers(-128, 128, (160, 64), np.int8)
    labels = [oracle.run(model, [sample[None]]).outputs[0].argmax() for sample in samples]
    np.savez(folder / "test.npz", x=samples, labels=labels)
    updates = {
        "objectives": ["latency", "sram", "accuracy"],
        "evaluation": folder / "test.npz",
        "search.trials": 6,
        "confirm": {"farm": "shelf.yaml", "neighbours": 0},
    }
    shelf = SimulatedBoard(lambda *_: 1.3, timing="measured")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hil, "load_farm", lambda path: path.stem)
        patch.setattr(hil, "timing_of", lambda _, farm: "measured" if farm else "modelled")
        return simulate(folder, updates, model=folder / "m.tflite", farm=shelf).run


# Not for the session: Playwright keeps an event loop running, which other tests must not find.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    need(chromium, "chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield browser
        browser.close()


@contextmanager
def _watched(page):
    problems = []
    page.on("pageerror", lambda error: problems.append(error.stack))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("request", lambda sent: sent.is_navigation_request() or problems.append(sent.url))
    yield page
    assert page.evaluate("window.hacked") is None
    assert problems == []


@pytest.fixture
def page(browser):
    """A test fails if this page has an error, runs a name as code, or requests anything."""
    clipboard = ["clipboard-read", "clipboard-write"]
    laptop = {"width": 1360, "height": 900}
    with (
        browser.new_context(offline=True, viewport=laptop, permissions=clipboard) as context,
        _watched(context.new_page()) as page,
    ):
        page.set_default_timeout(60_000)
        yield page
