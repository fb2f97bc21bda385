import numpy as np
import pytest
import tflite
from ai_edge_litert.interpreter import Interpreter

from dse.tflite.writer import BUFFER_ALIGNMENT, Quantization, Writer, pack_int4


def doubling_model(**finish):
    writer = Writer()
    x, y = (writer.tensor(name, (1, 3), "float32") for name in "xy")
    writer.operator("MUL", [x, writer.constant("two", np.full(1, 2, np.float32))], [y])
    return writer.finish([x], [y], **finish)


def test_litert_calls_a_written_model_by_name():
    run = Interpreter(model_content=doubling_model(signature=True)).get_signature_runner()
    assert run(x=np.array([[1, 2, 3]], np.float32))["y"].tolist() == [[2, 4, 6]]


def test_every_buffer_is_aligned():
    writer = Writer()
    patterns = [bytes([100 + size]) * size for size in range(5, 25)]
    for pattern in patterns:
        writer.constant("odd", np.frombuffer(pattern, np.int8))
    data = writer.finish([], [])
    assert [data.index(pattern) % BUFFER_ALIGNMENT for pattern in patterns] == [0] * 20


def test_options_and_quantization_read_back():
    writer = Writer()
    x = writer.tensor("x", (1, 4, 4, 2), "int8", Quantization([0.5, 0.25], -3, axis=3))
    writer.operator("MAX_POOL_2D", [x], [x], padding="valid", stride_w=3)
    writer.operator("GELU", [x], [x])
    model = tflite.Model.GetRootAs(writer.finish([x], [x]))
    table, options = model.Subgraphs(0).Operators(0).BuiltinOptions(), tflite.Pool2DOptions()
    options.Init(table.Bytes, table.Pos)
    assert (options.Padding(), options.StrideW()) == (tflite.Padding.VALID, 3)
    assert model.OperatorCodes(1).BuiltinCode() == tflite.BuiltinOperator.GELU
    quantization = model.Subgraphs(0).Tensors(0).Quantization()
    assert quantization.ZeroPointAsNumpy().tolist() == [-3, -3]
    assert quantization.QuantizedDimension() == 3


def test_a_misspelt_option_is_an_error():
    with pytest.raises(ValueError, match="strid_w"):
        Writer().operator("CONV_2D", [], [], strid_w=1)


def test_int4_packs_the_low_nibble_first():
    assert pack_int4(np.array([1, -2, -8], np.int8)).tolist() == [0xE1, 0x08]
