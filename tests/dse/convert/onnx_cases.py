"""Small ONNX graphs, each with the operators that it must become, RESHAPE aside."""

import numpy as np
from onnx import TensorProto, helper

CASES = {}
SAME = [1, 1, 1, 1]


def case(name, expected, build, shape=(1, 4, 8, 6), opset=18):
    CASES[name] = (expected.split(), build, shape, opset)


def mixed(g, x):
    """A convolution, which makes the input a feature map."""
    return g.conv(x, 4, 4)


def after_conv(name, expected, build, **options):
    case(name, f"CONV_2D {expected}", lambda g, x: build(g, mixed(g, x)), **options)


case("conv_same", "CONV_2D", lambda g, x: g.conv(x, 5, 4, 3, 3, pads=SAME))
case("conv_no_bias", "CONV_2D", lambda g, x: g.Conv(x, g.weights(5, 4, 2, 3)))
case("conv_strided", "PAD CONV_2D", lambda g, x: g.conv(x, 5, 4, 3, 3, pads=SAME, strides=[2, 2]))
for automatic, expected in (("SAME_UPPER", "CONV_2D"), ("SAME_LOWER", "PAD CONV_2D")):
    case(automatic, expected, lambda g, x, a=automatic: g.conv(x, 5, 4, 2, 2, auto_pad=a))
case("dilated", "CONV_2D", lambda g, x: g.conv(x, 5, 4, 3, 3, pads=[2, 1, 2, 1], dilations=[2, 1]))
case("grouped", "CONV_2D", lambda g, x: g.conv(x, 6, 2, 3, 3, group=2))
case("depthwise", "DEPTHWISE_CONV_2D", lambda g, x: g.conv(x, 8, 1, 3, 3, group=4, pads=SAME))
case("batch", "CONV_2D", lambda g, x: g.conv(x, 5, 4, 3, 3), shape=(2, 4, 5, 5))
case(
    "causal_1d",
    "PAD CONV_2D MAX_POOL_2D DEPTHWISE_CONV_2D MEAN",
    lambda g, x: g.ReduceMean(
        g.conv(g.MaxPool(g.conv(x, 6, 4, 3, pads=[2, 0]), kernel_shape=[2]), 6, 1, 3, group=6),
        [2],
        keepdims=0,
    ),
    shape=(1, 4, 20),
)
case("map_1d", "CONV_2D", lambda g, x: g.conv(x, 6, 4, 3), shape=(1, 4, 20))
for name, expected, attributes in (
    ("plain", "TRANSPOSE_CONV", {}),
    ("same", "TRANSPOSE_CONV", {"pads": [0, 0, 1, 1]}),
    ("cropped", "TRANSPOSE_CONV SLICE", {"pads": SAME, "output_padding": [1, 1]}),
    ("grown", "TRANSPOSE_CONV", {"output_padding": [1, 0], "dilations": [1, 2]}),
    ("depthwise", "TRANSPOSE_CONV", {"group": 4}),
):
    case(
        f"conv_transpose_{name}",
        expected,
        lambda g, x, a=attributes: g.ConvTranspose(x, g.weights(4, 1, 3, 3), strides=[2, 2], **a),
    )
case(
    "conv_transpose_relu",
    "TRANSPOSE_CONV",
    lambda g, x: g.Relu(g.batch_norm(g.ConvTranspose(x, g.weights(4, 3, 2, 2), g.weights(3)), 3)),
)

POOL = {"kernel_shape": [3, 3], "strides": [2, 2]}
case("max_pool_ceil", "MAX_POOL_2D", lambda g, x: g.MaxPool(x, ceil_mode=1, **POOL))
case("max_pool_padded", "PADV2 MAX_POOL_2D", lambda g, x: g.MaxPool(x, pads=SAME, **POOL))
after_conv("relu_pool", "PAD MAX_POOL_2D", lambda g, x: g.MaxPool(g.Relu(x), pads=SAME, **POOL))
case("mean_pool_same", "AVERAGE_POOL_2D", lambda g, x: g.AveragePool(x, ceil_mode=1, **POOL))
for counted, expected in ((1, "PAD AVERAGE_POOL_2D"), (0, "PAD AVERAGE_POOL_2D MUL")):
    case(
        f"mean_pool_pads_{counted}",
        expected,
        lambda g, x, c=counted: g.AveragePool(x, pads=SAME, count_include_pad=c, **POOL),
    )
case("global_max", "REDUCE_MAX", lambda g, x: g.GlobalMaxPool(x))
after_conv("mean_axes", "MEAN", lambda g, x: g.ReduceMean(x, axes=[-1, -2], keepdims=0), opset=13)
after_conv("sum_channels", "SUM", lambda g, x: g.ReduceSum(x, [1]))

for transform, mode, extra in (
    ("asymmetric", "nearest", {"nearest_mode": "floor"}),
    ("half_pixel", "nearest", {}),
    ("pytorch_half_pixel", "linear", {}),
    ("align_corners", "linear", {}),
):
    case(
        f"resize_{mode}_{transform}",
        "RESIZE_BILINEAR" if mode == "linear" else "RESIZE_NEAREST_NEIGHBOR",
        lambda g, x, a=dict(extra, mode=mode, coordinate_transformation_mode=transform): g.Resize(
            x, "", [1.0, 1, 2, 3], **a
        ),
    )

after_conv("batch_norm_relu6", "", lambda g, x: g.Clip(g.batch_norm(x, 4), 0.0, 6.0))
after_conv("clip_by_scale", "", lambda g, x: g.Clip(x, -0.5, 0.7))
after_conv("clip_above_zero", "ADD", lambda g, x: g.Clip(x, 0.25, 1.0))
after_conv("max_min", "", lambda g, x: g.Min(g.Max(0.0, x), 1.0))
after_conv("hard_sigmoid", "", lambda g, x: g.HardSigmoid(x))
after_conv("hard_swish", "HARD_SWISH", lambda g, x: g.HardSwish(x))
after_conv(
    "hard_swish_13", "HARD_SWISH", lambda g, x: g.Mul(x, g.HardSigmoid(x, alpha=1 / 6)), opset=13
)
for name, build in (
    ("gate", lambda g, x: g.Mul(x, g.Div(g.Clip(g.Add(x, 3.0), 0.0, 6.0), 6.0))),
    ("product", lambda g, x: g.Div(g.Mul(g.Clip(g.Add(x, 3.0), 0.0, 6.0), x), 6.0)),
):
    after_conv(f"hard_swish_by_hand_{name}", "HARD_SWISH", build)
after_conv(
    "other_gate", "DEPTHWISE_CONV_2D MUL", lambda g, x: g.Mul(x, g.HardSigmoid(x, alpha=0.2))
)
after_conv("swish", "LOGISTIC MUL", lambda g, x: g.Swish(x), opset=24)
after_conv("tanh", "TANH", lambda g, x: g.Tanh(x))
after_conv("leaky", "LEAKY_RELU", lambda g, x: g.LeakyRelu(x, alpha=0.1))
after_conv("prelu", "PRELU", lambda g, x: g.PRelu(x, g.weights(4, 1, 1)))
after_conv("square", "MUL", lambda g, x: g.Pow(x, 2.0))
after_conv("lone_relu", "RELU SUB", lambda g, x: g.Sub(g.Relu(x), x))
after_conv("lone_relu6", "RELU6 ADD", lambda g, x: g.Add(g.Clip(x, 0.0, 6.0), x))
after_conv("lone_clip", "QUANTIZE ADD", lambda g, x: g.Add(g.Clip(x, -1.0, 1.0), x))
after_conv("softmax_channels", "SOFTMAX", lambda g, x: g.Softmax(x, axis=1))
after_conv("softmax_columns", "TRANSPOSE SOFTMAX TRANSPOSE", lambda g, x: g.Softmax(x))
after_conv("arg_max", "ARG_MAX", lambda g, x: g.ArgMax(x, axis=1, keepdims=0))
after_conv("constant_map", "ADD", lambda g, x: g.Add(x, g.weights(8, 6)))
after_conv("negated", "", lambda g, x: g.Sub(1.0, g.Neg(x)))
after_conv("sum", "CONV_2D ADD ADD", lambda g, x: g.Relu(g.Sum(x, mixed(g, x), x)))
after_conv(
    "squeeze_excite",
    "MEAN FULLY_CONNECTED LOGISTIC MUL",
    lambda g, x: g.Mul(
        x,
        g.Expand(
            g.Reshape(g.Sigmoid(g.dense(g.Flatten(g.GlobalAveragePool(x)), 4, 4)), [1, 4, 1, 1]),
            g.Shape(x),
        ),
    ),
)
for name, pads, expected in (("valid", [0] * 4, ""), ("padded", SAME, "DEPTHWISE_CONV_2D")):
    case(
        f"normalised_{name}",
        f"{expected} CONV_2D",
        lambda g, x, p=pads: g.conv(g.batch_norm(x, 4), 5, 4, 3, 3, pads=p),
    )

after_conv("flatten", "FULLY_CONNECTED", lambda g, x: g.dense(g.Flatten(x), 7, 192))
after_conv(
    "flatten_by_shape",
    "FULLY_CONNECTED LOG_SOFTMAX",
    lambda g, x: g.LogSoftmax(
        g.dense(
            g.Dropout(g.Reshape(x, g.Concat(g.Slice(g.Shape(x), [0], [1]), [-1], axis=0))), 7, 192
        )
    ),
    shape=("batch", 4, 8, 6),
)
after_conv(
    "flatten_norm",
    "MUL ADD FULLY_CONNECTED",
    lambda g, x: g.dense(g.Relu(g.batch_norm(g.Flatten(x), 192)), 7, 192),
)
after_conv(
    "flatten_join",
    "CONV_2D CONCATENATION FULLY_CONNECTED",
    lambda g, x: g.dense(
        g.Concat(g.Flatten(x), g.Flatten(g.conv(x, 2, 4, 3, 3)), axis=1), 7, 192 + 48
    ),
)
after_conv("flatten_output", "TRANSPOSE", lambda g, x: g.Flatten(x))
after_conv(
    "detector_head", "", lambda g, x: g.Reshape(g.Transpose(x, perm=[0, 2, 3, 1]), [1, -1, 2])
)
after_conv(
    "dense_on_pixels",
    "FULLY_CONNECTED",
    lambda g, x: g.Add(g.MatMul(g.Transpose(x, perm=[0, 2, 3, 1]), g.weights(4, 3)), g.weights(3)),
)
after_conv(
    "channel_shuffle",
    "TRANSPOSE CONV_2D",
    lambda g, x: mixed(
        g, g.Reshape(g.Transpose(g.Reshape(x, [1, 2, 2, 8, 6]), perm=[0, 2, 1, 3, 4]), [1, 4, 8, 6])
    ),
)
after_conv(
    "shuffle_and_split",
    "TRANSPOSE SLICE SLICE CONV_2D ADD",
    lambda g, x: (
        halves := g.Split(
            g.Reshape(
                g.Transpose(g.Reshape(x, [1, 2, 2, 8, 6]), perm=[0, 2, 1, 3, 4]), [1, 4, 8, 6]
            ),
            [2, 2],
            axis=1,
            outputs=2,
        ),
        g.Add(halves[0], g.conv(halves[1], 2, 2)),
    )[1],
)
after_conv(
    "reshape_across_axes",
    "TRANSPOSE TRANSPOSE",
    lambda g, x: g.Transpose(g.Reshape(x, [3, 64])),
)
case("from_keras", "CONV_2D", lambda g, x: g.conv(g.Transpose(x, perm=[0, 3, 1, 2]), 5, 6))
case("spectrogram", "CONV_2D", lambda g, x: g.conv(g.Unsqueeze(x, [1]), 5, 1), shape=(1, 9, 7))
case(
    "gemm_options",
    "FULLY_CONNECTED",
    lambda g, x: g.Gemm(x, g.weights(9, 5), g.weights(1, 5), alpha=0.5, beta=2.0),
    shape=(1, 9),
)

after_conv("concat", "CONV_2D CONCATENATION", lambda g, x: g.Concat(x, g.conv(x, 3, 4), axis=1))
after_conv(
    "concat_fixed_scale",
    "LOGISTIC QUANTIZE CONCATENATION",
    lambda g, x: g.Concat(x, g.Sigmoid(x), axis=2),
)
after_conv(
    "concat_clipped",
    "CONV_2D QUANTIZE CONCATENATION",
    lambda g, x: g.Concat(x, g.Clip(mixed(g, x), -0.5, 0.5), axis=1),
)
after_conv("split", "SLICE SLICE MUL", lambda g, x: g.Mul(*g.Split(x, [2, 2], axis=1, outputs=2)))
after_conv("slice", "SLICE", lambda g, x: g.Slice(x, [1, -4], [3, 2**62], [1, 3]))
after_conv("slice_steps", "STRIDED_SLICE", lambda g, x: g.Slice(x, [1], [99], [2], [2]))
after_conv("flip", "STRIDED_SLICE", lambda g, x: g.Slice(x, [-1], [-99], [3], [-1]))
after_conv("gather", "SLICE", lambda g, x: g.Gather(x, -1, axis=1))
after_conv("pad", "SLICE PADV2", lambda g, x: g.Pad(x, [0, 1, 0, -1, 0, 0, 2, 1], 0.5))
after_conv("unused_nodes", "", lambda g, x: (g.Erf(x), x)[1])
after_conv("two_outputs", "RELU", lambda g, x: [g.Relu(x), x, g.Identity(x)])


def _squeeze_if_single(g, x):
    def branch(node):
        output = helper.make_tensor_value_info(node.output[0], TensorProto.FLOAT, None)
        return helper.make_graph([node], node.output[0], [], [output])

    return g.If(
        g.Equal(g.Gather(g.Shape(x), np.array([0])), np.array([1])),
        then_branch=branch(helper.make_node("Tanh", [x], ["taken"])),
        else_branch=branch(helper.make_node("Erf", [x], ["other"])),
    )


after_conv("branch_on_shape", "TANH", _squeeze_if_single, shape=("batch", 4, 8, 6))


# ISLAND stands for DEQUANTIZE, float operators and QUANTIZE.
for function in ("Softplus", "Softsign", "Mish", "Elu", "Selu", "Erf", "Exp", "Sin"):
    after_conv(function, "ISLAND", lambda g, x, f=function: getattr(g, f)(x))
after_conv("gelu", "ISLAND", lambda g, x: g.Gelu(x), opset=20)
after_conv("root", "ISLAND", lambda g, x: g.Pow(g.Abs(x), 0.75))
after_conv("abs", "ABS", lambda g, x: g.Abs(x))
after_conv("larger", "CONV_2D MAXIMUM", lambda g, x: g.Max(x, mixed(g, x)))
after_conv("ratio", "CONV_2D ISLAND MUL", lambda g, x: g.Div(x, g.Add(g.Abs(mixed(g, x)), 1.0)))
after_conv("least", "REDUCE_MIN", lambda g, x: g.ReduceMin(x, [2]))
after_conv("length", "MUL SUM ISLAND", lambda g, x: g.ReduceL2(x, axes=[1]), opset=13)
after_conv(
    "soft_maximum",
    "REDUCE_MAX REDUCE_MAX SUB ISLAND SUM ISLAND ADD",
    lambda g, x: g.ReduceLogSumExp(x, axes=[2, 3]),
    opset=13,
)
after_conv("unit_length", "L2_NORMALIZATION", lambda g, x: g.LpNormalization(x, axis=1))
after_conv("running_sum", "FULLY_CONNECTED", lambda g, x: g.CumSum(x, 1, reverse=1))
after_conv("reflect", "MIRROR_PAD", lambda g, x: g.Pad(x, [0, 0, 1, 2] * 2, mode="reflect"))
after_conv("replicate", "GATHER GATHER", lambda g, x: g.Pad(x, [0, 0, 1, 2] * 2, mode="edge"))
after_conv("pick_channels", "", lambda g, x: g.Gather(x, [3, 0, 1], axis=1))
after_conv(
    "pixel_shuffle", "DEPTH_TO_SPACE", lambda g, x: g.DepthToSpace(x, blocksize=2, mode="CRD")
)
after_conv("space_to_depth", "SPACE_TO_DEPTH", lambda g, x: g.SpaceToDepth(x, blocksize=2))
after_conv(
    "chunks",
    "SLICE",
    lambda g, x: g.SequenceAt(g.SplitToSequence(x, 3, axis=1), -1),
)
after_conv(
    "instance_norm",
    "MEAN SUB MUL MEAN ISLAND MUL DEPTHWISE_CONV_2D",
    lambda g, x: g.InstanceNormalization(x, g.weights(4) + 1, g.weights(4)),
)
case(
    "layer_norm",
    "MEAN SUB MUL MEAN ISLAND MUL MUL ADD",
    lambda g, x: g.LayerNormalization(x, g.weights(16) / 4 + 1, g.weights(16)),
    shape=(1, 5, 16),
)
case(
    "causal_attention",
    "BATCH_MATMUL MINIMUM SOFTMAX BATCH_MATMUL",
    lambda g, x: g.MatMul(
        g.Softmax(
            g.Add(g.Einsum(x, x, equation="bid,bjd->bij"), np.triu(np.full((5, 5), -np.inf), 1))
        ),
        x,
    ),
    shape=(1, 5, 2),
)
case(
    "output_shape",
    "TRANSPOSE_CONV",
    lambda g, x: g.ConvTranspose(
        x, g.weights(4, 3, 3, 3), strides=[2, 2], output_shape=[16, 12], auto_pad="SAME_UPPER"
    ),
)
case(
    "transposed_same_lower",
    "TRANSPOSE_CONV SLICE",
    lambda g, x: g.ConvTranspose(x, g.weights(4, 3, 3, 3), strides=[2, 2], auto_pad="SAME_LOWER"),
)
after_conv(
    "ceil_window_in_the_padding",
    "PADV2 MAX_POOL_2D",
    lambda g, x: g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2], pads=SAME, ceil_mode=1),
    shape=(1, 4, 5, 7),
)
after_conv(
    "opset_7",
    "PAD SLICE RESIZE_BILINEAR",
    lambda g, x: g.Upsample(
        g.Slice(
            g.Pad(g.Clip(g.batch_norm(x, 4), min=-1.0, max=1.0), pads=[0, 0, 1, 1] * 2),
            starts=[1],
            ends=[3],
            axes=[1],
        ),
        scales=[1.0, 1.0, 2.0, 2.0],
        mode="linear",
    ),
    opset=7,
)
case("backwards", "STRIDED_SLICE", lambda g, x: g.ReverseSequence(x, [5]), shape=(5, 1, 3))
