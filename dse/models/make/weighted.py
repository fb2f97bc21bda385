"""The builder's layers with weights."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dse.models.make.sketch import Reals, Result, Sketch, Tensor
from dse.models.make.windows import Pair, Window, convolve, convolve_transposed, pair
from dse.tflite.writer import OMITTED, Quantization

# Sums are spread about as widely as after batch normalisation, so that a ReLU6 clips a few.
_SPREAD = 1.5


class Weights(TypedDict, total=False):
    """Overrides for a layer with weights. Whatever is left out is seeded, or fitted."""

    weights: ArrayLike
    """Integer codes in the file's layout; a scalar fills the tensor."""
    weight_scale: ArrayLike
    weight_type: str
    """`int8` or `int4`."""
    per_channel: bool
    bias: ArrayLike | bool
    """Integer codes, or False for a layer with no bias tensor."""
    bias_type: str
    """It is by default int32, or int64 on int16 activations."""
    activation: str
    name: str
    scale: float | None
    zero_point: int | None


class Parameters(NamedTuple):
    """What a layer was given. A layer with no bias tensor has zeros here."""

    weights: NDArray[np.int8]
    bias: NDArray[np.signedinteger[Any]]
    weight_scales: NDArray[np.float32]


class WeightedLayers(Sketch):
    """Convolutions and dense layers."""

    def __init__(self, seed: int = 0, description: str = "", activations: str = "int8") -> None:
        super().__init__(seed, description, activations)
        self.parameters: dict[Tensor, Parameters] = {}
        """By the layer's output."""

    def conv(
        self,
        x: Tensor,
        channels: int,
        kernel: Pair = 1,
        stride: Pair = 1,
        *,
        dilation: Pair = 1,
        padding: str = "same",
        groups: int = 1,
        **layer: Unpack[Weights],
    ) -> Tensor:
        window = Window(pair(kernel), pair(stride), pair(dilation), padding)
        return self._layer(
            "CONV_2D",
            x,
            (channels, *window.kernel, x.shape[-1] // groups),
            lambda codes, filters: convolve(codes, filters, window),
            _convolution_options(window),
            layer,
        )

    def depthwise(
        self,
        x: Tensor,
        kernel: Pair = 3,
        stride: Pair = 1,
        *,
        dilation: Pair = 1,
        padding: str = "same",
        multiplier: int = 1,
        **layer: Unpack[Weights],
    ) -> Tensor:
        window = Window(pair(kernel), pair(stride), pair(dilation), padding)
        return self._layer(
            "DEPTHWISE_CONV_2D",
            x,
            (1, *window.kernel, x.shape[-1] * multiplier),
            lambda codes, filters: convolve(codes, filters.swapaxes(0, 3), window),
            _convolution_options(window) | {"depth_multiplier": multiplier},
            layer,
        )

    def transpose_conv(
        self,
        x: Tensor,
        channels: int,
        kernel: Pair = 2,
        stride: Pair = 2,
        *,
        padding: str = "same",
        **layer: Unpack[Weights],
    ) -> Tensor:
        window = Window(pair(kernel), pair(stride), padding=padding)
        return self._layer(
            "TRANSPOSE_CONV",
            x,
            (channels, *window.kernel, x.shape[-1]),
            lambda codes, filters: convolve_transposed(codes, filters, window),
            window.options(),
            layer,
        )

    def fully_connected(
        self,
        x: Tensor,
        units: int,
        *,
        depth: int | None = None,
        keep_dims: bool = False,
        **layer: Unpack[Weights],
    ) -> Tensor:
        """Multiplies each run of `depth` values, by default the last axis. Scales per tensor."""
        depth = depth or x.shape[-1]
        rows = x.shape[:-1] if keep_dims else (-1,)
        layer.setdefault("per_channel", np.size(layer.get("weight_scale", 1)) > 1)
        return self._layer(
            "FULLY_CONNECTED",
            x,
            (units, depth),
            lambda codes, weights: codes.reshape(len(codes), *rows, depth) @ weights.T,
            {"keep_num_dims": keep_dims},
            layer,
        )

    def _layer(
        self,
        operator: str,
        x: Tensor,
        shape: tuple[int, ...],
        multiply: Callable[[Reals, Reals], Reals],
        options: dict[str, Any],
        layer: Weights,
    ) -> Tensor:
        axis = 3 if operator == "DEPTHWISE_CONV_2D" else 0
        name = layer.get("name") or f"{operator.lower()}_{len(self.writer.graph.operators)}"
        weight_type = layer.get("weight_type", "int8")
        largest = 7 if weight_type == "int4" else 127
        seeded = self.rng.integers(-largest, largest + 1, shape)
        codes = np.broadcast_to(layer.get("weights", seeded), shape).astype(np.int8)
        # Whole numbers add up exactly in float64, so a seed gives the same file on any BLAS.
        sums = multiply(np.round(x.samples / x.scale), codes.astype(np.float64))
        bias, weight_scale = self._normalise(sums.reshape(-1, shape[axis]), x.scale, layer)
        bias = bias.astype(layer.get("bias_type", "int64" if x.dtype == "int16" else "int32"))
        sum_scale = weight_scale.astype(np.float64) * x.scale

        weights = self.writer.constant(
            f"{name}/weights",
            codes,
            Quantization(weight_scale, axis=axis if weight_scale.size > 1 else 0),
            dtype=weight_type,
        )
        bias_index = OMITTED
        if layer.get("bias") is not False:
            bias_index = self.writer.constant(f"{name}/bias", bias, Quantization(sum_scale))
        inputs: list[Tensor | int] = [x, weights, bias_index]
        if operator == "TRANSPOSE_CONV":
            inputs = [self.integers(sums.shape[1:]), weights, x, bias_index]
            inputs = inputs[:3] if bias_index == OMITTED else inputs
        options = options | {"fused_activation_function": layer.get("activation", "none")}
        result = Result(name=name, scale=layer.get("scale"), zero_point=layer.get("zero_point"))
        output = self.operator(operator, inputs, (sums + bias) * sum_scale, options, **result)
        self.parameters[output] = Parameters(codes, bias, weight_scale)
        return output

    def _normalise(self, sums: Reals, input_scale: float, layer: Weights) -> tuple[Any, Any]:
        """A bias that centres each channel's sums, and weight scales that spread them."""
        channels = sums.shape[1]
        bias = layer.get("bias", True)
        if bias is True:
            jitter = self.rng.uniform(-0.5, 0.5, channels)
            bias = np.round(jitter * sums.std(axis=0) - sums.mean(axis=0))
        bias = np.broadcast_to(bias, channels).astype(np.int64)
        spread = max(float(np.sqrt(np.mean((sums + bias) ** 2))), 1.0)
        count = channels if layer.get("per_channel", True) else 1
        fitted = _SPREAD / (spread * input_scale) * self.rng.uniform(0.6, 1.4, count)
        scale = np.asarray(layer.get("weight_scale", fitted), np.float32)
        return bias, np.broadcast_to(scale, count)


def _convolution_options(window: Window) -> dict[str, Any]:
    return window.options() | {
        "dilation_h_factor": window.dilation[0],
        "dilation_w_factor": window.dilation[1],
    }
