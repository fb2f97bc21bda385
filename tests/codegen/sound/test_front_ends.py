"""Front ends and detection, in every tensor and at every step, against the oracle."""

import numpy as np
import pytest

import codegen
from codegen.errors import ConfigError
from dse.models.make import Network
from tests.codegen.harness import CLANG_M4, GCC_M4, HARD, SOFT, CortexM4, Host, assert_exact
from tests.codegen.sound import cases


def sounds(model, options, steps=30):
    """Noise at many levels, silence, both ends of the range, and a tone at full scale."""
    config = codegen.Config.from_dict({"input": options})
    (samples,), rng = codegen.plan(codegen.load(model), config).inputs, np.random.default_rng(0)
    kinds = [
        lambda size: rng.integers(-32768, 32768, size) >> rng.integers(16),
        lambda size: rng.integers(-32768, 32768, size),
        np.zeros,
        lambda size: rng.choice([-32768, 32767], size),
        lambda size: rng.choice([-32768, 0, 3], size, p=[0.01, 0.5, 0.49]),
        lambda size: 32767 * np.sin(np.arange(size) * rng.uniform(0.05, 3)),
    ]
    return [[[kinds[n // 3 % 6](samples.size).astype(np.int16)] for n in range(steps)]]


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize("seed", range(15))
def test_a_seeded_product_is_exact(seed):
    model, options = cases.product(seed)
    inputs = sounds(model, options)
    plan, program = assert_exact(model, {"input": options}, CortexM4, inputs)
    assert program.stack_bytes <= plan.stack_bytes
    assert_exact(model, {"input": options}, Host, inputs)


@pytest.mark.sweep(every=4)
@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        (GCC_M4, ["-O3", "-ffp-contract=fast", *HARD]),
        (GCC_M4, ["-Os", *SOFT]),
        (GCC_M4, ["-O0", *HARD]),
        (CLANG_M4, ["-O2", "-ffp-contract=fast", *HARD]),
    ],
)
def test_every_compiler_gives_the_same_bytes_with_and_without_an_fpu(seed, compiler, flags):
    model, options = cases.product(seed)
    inputs = sounds(model, options, 18)
    assert_exact(model, {"input": options}, CortexM4, inputs, compiler=compiler, flags=flags)


@pytest.mark.parametrize(
    ("layout", "activations"), [("time last", "int8"), ("flat", "int8"), ("frames", "int16")]
)
def test_a_window_model_takes_only_the_newest_frames(layout, activations):
    options = {"front_end": {"preset": "micro-speech", "channels": 10}}
    model = cases.behind(options["front_end"], layout=layout, activations=activations)
    plan, _ = assert_exact(model, {"input": options}, CortexM4, sounds(model, options, 12))
    assert (plan.graph.hearing.frames, plan.graph.window.steps) == (2, 3)


def test_scores_alone_may_be_detected_in():
    net = Network(0)
    model = net.build(net.softmax(net.fully_connected(net.input((1, 8)), 4)))
    detect = {"threshold": 0.3, "average": 2, "pause": "50ms", "classes": [1, 3]}
    plan, _ = assert_exact(model, {"input": {"detect": detect, "period": "10ms"}}, Host)
    assert "int model_detected(const void *state);" in codegen.generate(plan)["model.h"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"front_end": "micro-wake-word"}, "gives 40 features .* input of 1×6×10"),
        ({"front_end": "wake"}, "no front end called wake. Give micro-speech, "),
        ({"front_end": "gone.tflite"}, "gone.tflite does not exist"),
        ({"front_end": {"window": 400}}, "Give the front end's `kind`"),
        ({"front_end": {"preset": "mlperf-kws", "fft": 22 * 32}}, "no prime factor above 7"),
        ({"front_end": {"preset": "mlperf-kws", "chanels": 3}}, "chanels is not a key"),
        ({"front_end": {"preset": "mlperf-kws", "hop": "1s"}}, "longer than the window"),
        ({"front_end": "mlperf-kws", "delivery": "rows"}, "leave input.type and input.delivery"),
        ({"detect": {"threshold": 0.1}}, "Set input.period"),
        ({"front_end": "mlperf-kws", "detect": {"threshold": 970}}, "threshold cannot be 970"),
        ({"front_end": "mlperf-kws", "detect": {"threshold": 0, "classes": 3}}, "classes 0 to 2"),
    ],
)
def test_what_does_not_fit_is_refused_with_its_cause(options, words):
    graph = codegen.load(cases.behind({"preset": "micro-speech", "channels": 10}))
    with pytest.raises(ConfigError, match=words):
        codegen.plan(graph, codegen.Config.from_dict({"input": options}))


def test_a_config_holds_its_whole_front_end(tmp_path):
    (path := tmp_path / "front.tflite").write_bytes(cases.signal_file(0))
    configs = [codegen.Config.from_dict({"input": {"front_end": x}}) for x in (path, "mlperf-sww")]
    path.unlink()
    assert [codegen.Config.from_dict(config.to_dict()) for config in configs] == configs
    assert configs[1].to_dict()["input"]["front_end"]["window"] == 1024
