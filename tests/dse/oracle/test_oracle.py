import numpy as np
import psutil
import pytest

from dse import oracle
from dse.models import zoo
from dse.models.make import Network


def small_network():
    net = Network(3)
    middle = net.conv(net.input((1, 5, 5, 3), dtype="float32"), 4, 3)
    last = net.fully_connected(net.mean(middle), 6)
    return net, middle, last, net.build(net.unary("DEQUANTIZE", last))


@pytest.mark.parametrize("name", zoo.names())
def test_real_models_give_the_recorded_outputs(shared, name):
    samples = shared / "models/samples"
    values = np.fromfile(samples / f"{name}.in.bin", np.int8)
    result = oracle.run(shared / f"models/int8/{name}.tflite", [values])
    assert result.outputs[0].tobytes() == (samples / f"{name}.out.bin").read_bytes()


def test_a_float_boundary_is_peeled_and_tensors_keep_their_source_shapes():
    net, middle, last, model = small_network()
    result = oracle.run(model, net.random_inputs())
    assert result.output_indices == (last.index,)
    assert (result.outputs[0].dtype, result.outputs[0].shape) == (np.int8, (1, 6))
    assert result[middle.index].shape == (1, 5, 5, 4)


def test_a_run_can_start_from_any_tensor():
    net, middle, last, model = small_network()
    whole = oracle.run(model, net.random_inputs())
    resumed = oracle.run(model, {middle.index: whole[middle.index]})
    np.testing.assert_array_equal(resumed[last.index], whole[last.index])


def test_no_bias_means_a_zero_bias():
    def output(bias):
        net = Network(1)
        y = net.depthwise(net.conv(net.input((1, 4, 4, 2)), 3, bias=bias), bias=bias)
        return oracle.run(net.build(y), net.random_inputs()).outputs[0]

    np.testing.assert_array_equal(output(False), output(0))


def test_a_softmax_that_would_abort_gives_the_least_code():
    net = Network()
    probabilities = net.softmax(net.input((2, 600), scale=0.1))
    logits = np.zeros((2, 600), np.int8)
    logits[1, 7] = 127
    result = oracle.run(net.build(net.reshape(probabilities, (1200,))), [logits]).outputs[0]
    assert (result[:600] == -128).all()
    assert result[607] == 127


def test_wrong_inputs_are_named():
    model = small_network()[-1]
    with pytest.raises(oracle.OracleError, match=r"int8 \(1, 5, 5, 3\), but got int8 \(3,\)"):
        oracle.run(model, [np.zeros(3, np.int8)])
    with pytest.raises(oracle.OracleError, match="not a TFLite file"):
        oracle.run(b"plain text", [])


def test_a_dead_child_is_an_error_and_is_replaced():
    net, *_, model = small_network()
    others = set(psutil.Process().children())
    with oracle.Oracle() as own:
        before = own.run(model, net.random_inputs()).outputs[0]
        (child,) = set(psutil.Process().children()) - others
        child.kill()
        with pytest.raises(oracle.OracleError, match="stopped"):
            own.run(model, net.random_inputs())
        np.testing.assert_array_equal(own.run(model, net.random_inputs()).outputs[0], before)
    assert set(psutil.Process().children()) <= others
