"""Float islands: tables where they can be, and else right to the last bit."""

import subprocess

import numpy as np
import pytest

import codegen
from codegen.operators.formula import FLOAT_FUNCTIONS
from dse import oracle
from dse.cli import main
from dse.models.make import Network
from dse.tflite.writer import Writer
from tests import operator_cases
from tests.codegen.harness import HOST, WARNINGS, CortexM4, Host, assert_exact, run
from tests.operator_cases.drawing import tensor
from tests.operator_cases.islands import floats, plain, quantized

BINARY = {
    "ADD",
    "SUB",
    "MUL",
    "DIV",
    "POW",
    "FLOOR_DIV",
    "FLOOR_MOD",
    "SQUARED_DIFFERENCE",
    "MINIMUM",
    "MAXIMUM",
    "PRELU",
}
SIZES = [
    0,
    1e-45,
    1e-39,
    1e-20,
    0.3,
    0.5,
    1,
    1.5,
    2,
    2.5,
    3,
    np.pi,
    7,
    89,
    2**23 - 0.5,
    1e22,
    3.4e38,
    np.inf,
]
EDGES = np.float32([*SIZES, *np.negative(SIZES), -0.0, np.nan])


def planned(name):
    return codegen.plan(codegen.load(operator_cases.make(name, 0).model))


@pytest.mark.parametrize(
    ("name", "operators"),
    [
        ("island_of_one_value", ["QUANTIZE", "QUANTIZE"]),
        ("island_that_moves", ["DEPTH_TO_SPACE", "QUANTIZE", "SPLIT", "SPLIT", "TRANSPOSE"]),
        ("embedding", ["GATHER", "SELECT_V2"]),
        ("float_tails", ["FULLY_CONNECTED", "FULLY_CONNECTED"]),
    ],
)
def test_what_needs_no_float_has_none(name, operators):
    graph = planned(name).graph
    assert sorted(layer.operator for layer in graph.layers) == operators
    assert "float32" not in {tensor.dtype for tensor in graph.tensors.values()}


def test_an_island_that_joins_and_pads_has_no_float():
    net = Network()
    a, b = (floats(net, tensor(net, (1, 2, 3, channels))) for channels in (2, 5))
    joined = net.concatenate([plain(net, "SIN", a), b])
    model = net.build(quantized(net, net.pad(joined, [(0, 0), (1, 0), (0, 2), (0, 0)])))
    plan, _ = assert_exact(model, target=CortexM4)
    assert "float32" not in {tensor.dtype for tensor in plan.graph.tensors.values()}


def test_a_build_that_computes_in_float_says_so(tmp_path, capsys):
    (tmp_path / "m.tflite").write_bytes(operator_cases.make("float_layer_normalization", 0).model)
    assert main(["compile", str(tmp_path / "m.tflite"), "-o", str(tmp_path / "c")]) == 0
    assert "computes in float32, in operators 0, 1, 2" in capsys.readouterr().err
    assert "It computes in float32 in 9 of its operators" in (tmp_path / "c/model.h").read_text()
    command = ["gcc", "-ffast-math", "-fsyntax-only", tmp_path / "c/model_layer_1.c"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode and "-fno-fast-math" in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("target", [CortexM4, Host])
def test_every_function_is_right_to_the_bit_at_its_edges(target):
    rng, count = np.random.default_rng(0), 20_000 if target is Host else 40
    pairs = [np.ravel(each) for each in np.meshgrid(*[EDGES if target is Host else EDGES[::3]] * 2)]
    wild = rng.normal(size=(2, count)) * 10 ** rng.choice(
        [-30, -3, 0, 0, 0, 1, 1, 6, 30], (2, count)
    ).astype(float)
    inputs = list(np.concatenate([pairs, wild], axis=1, dtype=np.float32))
    file = Writer()
    a, b = (file.tensor(name, inputs[0].shape, "float32") for name in "ab")
    outputs = []
    for name, options in [
        *((name, {}) for name in sorted(FLOAT_FUNCTIONS)),
        ("GELU", {"approximate": True}),
    ]:
        outputs.append(file.tensor(name, inputs[0].shape, "float32"))
        file.operator(name, [a, b][: 1 + (name in BINARY)], outputs[-1:], **options)
    assert_exact(file.finish([a, b], outputs), target=target, inputs=[inputs])


def test_the_headers_helper_finishes_a_float_tail(tmp_path):
    case = operator_cases.make("float_tails", 0)
    expected = oracle.run(case.model, case.inputs[0])
    (tmp_path / "net.h").write_text(codegen.generate(planned("float_tails"), name="net")["net.h"])
    calls = "".join(
        f"net_finish_output_{n}((int8_t[]){{{', '.join(map(str, codes.ravel()))}}}, reals);"
        f"fwrite(reals, 4, {codes.size}, stdout);"
        for n, codes in enumerate(expected.outputs[:2])
    )
    source = f'#include <stdio.h>\n#include "net.h"\nint main(void) {{ float reals[8]; {calls} }}'
    (tmp_path / "main.c").write_text(source)
    run([*HOST, *WARNINGS, "-Wdouble-promotion", tmp_path / "main.c", "-o", tmp_path / "main"])
    finals = Writer.editing(case.model).graph.outputs[:2]
    assert subprocess.check_output([tmp_path / "main"]) == b"".join(
        expected[i].tobytes() for i in finals
    )
