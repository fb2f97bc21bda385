"""For an operator that cannot be converted: the layer that it usually comes from, and a cure."""

_CUT = "it belongs in your own code, after the model"
_ADVICE: dict[tuple[str, ...], str] = {
    ("WHILE", "Loop", "Scan"): (
        "it is a recurrent layer, whose steps must be fixed in number: give --input-shape, "
        "or export it with a fixed length"
    ),
    ("IF", "If"): (
        "it comes from ops.cond or torch.cond: compute both branches, and choose with "
        "ops.where or torch.where"
    ),
    ("REDUCE_ANY", "REDUCE_ALL"): (
        "Keras writes it for a Masking layer and for mask_zero=True: export without them, "
        "and feed whole sequences"
    ),
    ("UNIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_LSTM"): (
        "Keras 2 writes it for an LSTM: give the layer unroll=True, and export again"
    ),
    ("CONV_3D", "CONV_3D_TRANSPOSE", "FlexMaxPool3D", "FlexAvgPool3D"): (
        "it comes from Keras's 3-D layers: use TimeDistributed(Conv2D(...)) and its like instead"
    ),
    ("RFFT2D", "COMPLEX_ABS", "AudioSpectrogram", "Mfcc", "STFT", "DFT"): (
        "it comes from a spectrogram (tf.signal.stft, torch.stft): compute that in your own "
        "code, and export the model from the layer after it"
    ),
    (
        "RANDOM_UNIFORM",
        "RANDOM_STANDARD_NORMAL",
        "MULTINOMIAL",
        "FlexRandomUniform",
        "RandomUniform",
        "RandomUniformLike",
        "RandomNormal",
        "RandomNormalLike",
        "Bernoulli",
    ): (
        "it comes from Dropout or noise in training mode, or from a VAE's sampling: "
        "export without them, or take the noise as an input"
    ),
    (
        "TFLite_Detection_PostProcess",
        "NON_MAX_SUPPRESSION_V4",
        "NON_MAX_SUPPRESSION_V5",
        "NonMaxSuppression",
    ): f"it is a detector's post-processing, and {_CUT}",
    ("TOPK_V2", "TopK"): f"it comes from top_k, topk or sort, and {_CUT}",
    ("WHERE", "NonZero", "UNIQUE", "Unique", "Compress"): (
        "it comes from indexing by a mask, as in x[x > 0]: keep the size fixed with "
        "ops.where or torch.where(x > 0, x, 0)"
    ),
    ("SCATTER_ND", "ScatterND", "ScatterElements"): (
        "it comes from assigning to a slice, as in x[..., :2] = y: "
        "join the parts with ops.concatenate or torch.cat"
    ),
    ("LOCAL_RESPONSE_NORMALIZATION", "LRN"): (
        "it is AlexNet's local response normalisation: train with batch normalisation instead"
    ),
    ("GridSample",): "it comes from grid_sample: for a plain resize, use interpolate",
    (
        "ai.onnx.ml.TreeEnsembleClassifier",
        "ai.onnx.ml.TreeEnsembleRegressor",
        "ai.onnx.ml.TreeEnsemble",
        "ai.onnx.ml.SVMClassifier",
        "ai.onnx.ml.SVMRegressor",
    ): ("scikit-learn's trees and SVMs are no neural networks; its MLPs and linear models convert"),
}


def explain(operator: str, reason: str | None = None) -> str:
    reason = reason or "there is no int8 kernel for this operator"
    advice = next((text for names, text in _ADVICE.items() if operator in names), None)
    return f"{reason}; {advice}" if advice and ";" not in reason else reason
