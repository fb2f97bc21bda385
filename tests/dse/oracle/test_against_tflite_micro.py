"""Pins the oracle to the tflite-micro runtime, in every tensor."""

import numpy as np
import pytest

from dse import oracle
from dse.models import zoo
from tests import operator_cases

pytest.importorskip("tflite_micro", reason="its wheel exists only for Linux on x86-64")

# Here LiteRT's reference kernels define what is exact.
BEYOND_TFLITE_MICRO = {
    "arg_max_int64": "refuses",
    "fully_connected_int4_per_channel": "refuses",
    "moved_indices": "refuses",
    **{f"moves_of_{dtype}": "refuses" for dtype in ("uint8", "int16", "int32", "int64")},
    **{name: "refuses" for name in operator_cases.CASES if name.startswith("int16_other_")},
    "relu_n1_to_1": "refuses",
    "relu_0_to_1": "refuses",
    "stale_shapes": "believes them",
    "strided_slice_with_ellipsis": "refuses",
    "strided_slice_by_offsets": "refuses",
    "uint8_to_uint8": "refuses",
    **dict.fromkeys(("one_value_functions", "more_functions_in_16_bits", "select_rows"), "refuses"),
    **dict.fromkeys(("tile", "upsampling_by_tiles", "one_hot", "positions"), "refuses"),
    **dict.fromkeys(("indexed_moves_of_every_type", "tables_of_every_type", "casts"), "refuses"),
    **dict.fromkeys(("more_float_functions", "float_conversions"), "refuses"),
    **dict.fromkeys(("int32_arithmetic", "int64_arithmetic"), "refuses"),
    **dict.fromkeys(("outside_their_domains", "indices_out_of_range", "embedding"), "stops"),
    "no_bias": "crashes",
    "wide_softmax": "aborts",
    "moved_before_quantize": "takes its input in float",
    "flatten_with_dynamic_batch": "refuses",
    "relu6": "ignores the output's scale",
    "space_to_batch_padded": "pads with 0, not with the zero point",
    "dilated_in_one_dimension": "pads with 0, not with the zero point",
}


@pytest.fixture(scope="module")
def micro():
    with oracle.Oracle(backend="tests.dse.oracle.micro") as runtime:
        yield runtime


def assert_agree(micro, model, inputs):
    ours, theirs = oracle.run(model, inputs), micro.run(model, inputs)
    assert set(ours.output_indices) <= set(theirs.tensors)
    for index, values in theirs.tensors.items():
        if values.dtype == np.float32:
            # Its C library's last bits are its own. The integers that follow must still agree.
            np.testing.assert_allclose(ours[index].ravel(), values.ravel(), 1e-6, 1e-6)
            continue
        np.testing.assert_array_equal(ours[index].ravel(), values.ravel(), f"tensor {index}")


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize("name", sorted(set(operator_cases.CASES) - set(BEYOND_TFLITE_MICRO)))
def test_seeded_operators(micro, name):
    for seed in range(4 if name in operator_cases.RARE else 8):
        case = operator_cases.make(name, seed)
        for inputs in case.inputs:
            assert_agree(micro, case.model, inputs)


@pytest.mark.parametrize("name", [name for name in zoo.names() if name != "mcunetv2-large"])
def test_real_models(micro, shared, name):
    model = shared / f"models/int8/{name}.tflite"
    smooth = np.fromfile(shared / f"models/samples/{name}.in.bin", np.int8)
    noise = np.random.default_rng(0).integers(-128, 128, smooth.shape, np.int8)
    for values in (smooth, noise):
        assert_agree(micro, model, [values])
