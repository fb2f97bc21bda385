"""What to say of an operator that is not supported: the layer that makes it, and the way out."""

from codegen.importer.source import SourceOperator

_CUT = "end the model before it, and do the rest in your firmware"
_UNROLL = (
    "this recurrent layer has no integer form here; "
    "give the float model to dse convert, or unroll it"
)
_CONTROL_FLOW = "control flow is not supported; export one straight pass, and loop in your firmware"
_ADVICE = {
    "ethos-u": "Vela compiled this file for an Ethos-U NPU; give the .tflite that went into Vela",
    "TFLite_Detection_PostProcess": "cut the model before it, and decode boxes in your firmware",
    **dict.fromkeys(("LSTM", "RNN"), _UNROLL),
    **{f"BIDIRECTIONAL_SEQUENCE_{cell}": _UNROLL for cell in ("LSTM", "RNN")},
    "UNIDIRECTIONAL_SEQUENCE_RNN": _UNROLL,
    "IF": _CONTROL_FLOW,
    "WHILE": "control flow is not supported in an int8 file; if the loop has a fixed count, as "
    "a Keras LSTM or GRU does, give the float model to dse convert; else loop in your firmware",
    **dict.fromkeys(
        ("CONV_3D", "CONV_3D_TRANSPOSE"),
        "Keras's Conv3D and PyTorch's Conv3d have no integer form; "
        "stack the frames as channels, or use TimeDistributed(Conv2D)",
    ),
    "LOCAL_RESPONSE_NORMALIZATION": "tf.nn.lrn and PyTorch's LocalResponseNorm have no integer "
    "form; use batch normalisation, which folds into the convolution before it",
    "L2_POOL_2D": "PyTorch's LPPool2d has no integer form; write sqrt(average_pool(x * x))",
    "TOPK_V2": f"it comes from top_k or sort; use argmax for the best one, or {_CUT}",
    "WHERE": "a boolean mask, or where() with one argument, gives a size that depends on the "
    "values; use where(condition, a, b)",
    **dict.fromkeys(
        ("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5"),
        f"it comes from a detector's non_max_suppression; {_CUT}",
    ),
    **dict.fromkeys(
        ("RFFT2D", "COMPLEX_ABS", "REAL", "IMAG"),
        "it comes from an STFT, as in Keras's MelSpectrogram; "
        "make the spectrogram the model's input, and compute it with input.front_end",
    ),
    **dict.fromkeys(
        ("HASHTABLE", "HASHTABLE_FIND", "HASHTABLE_IMPORT", "HASHTABLE_SIZE", "BUCKETIZE"),
        "it comes from Keras's StringLookup, IntegerLookup, TextVectorization or Discretization; "
        "make that layer's numbers the model's input",
    ),
    **dict.fromkeys(
        ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL"),
        "it comes from Dropout or a random layer called with training=True; "
        "export without that, or make the noise an input",
    ),
    "DENSIFY": "its weights are stored sparse; convert without Optimize.EXPERIMENTAL_SPARSITY",
}


def advice_on(operator: SourceOperator) -> str:
    name = operator.custom_name or operator.name
    if name.startswith("FlexTensorList"):
        return "it is part of a recurrent layer; give the float or the Keras model to dse convert"
    if name.startswith("Flex"):
        return f"it needs TensorFlow itself (SELECT_TF_OPS); replace its layer, or {_CUT}"
    return _ADVICE.get(name, f"this operator is not supported; replace its layer, or {_CUT}")
