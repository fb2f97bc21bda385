"""The parameters of a one-operator model, and the network that they describe."""

import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from dse.models.make.network import Network
from dse.models.make.sketch import Tensor
from dse.models.make.weighted import Weights
from dse.models.make.windows import Window
from dse_base.validation import validate
from dse_base.yaml_file import read_yaml

_COMMON = {"operator", "name", "input_size", "input_channels", "batch", "seed", "activation_type"}
_WEIGHTS = {"output_channels", "bias", "bias_type", "weight_type", "per_channel", "activation"}
_WINDOW = {"kernel", "stride", "padding"}
OPERATORS: dict[str, set[str]] = {
    "CONV_2D": _WEIGHTS | _WINDOW | {"dilation", "groups"},
    "DEPTHWISE_CONV_2D": _WEIGHTS | _WINDOW | {"dilation"},
    "TRANSPOSE_CONV": (_WEIGHTS | _WINDOW) - {"weight_type"},
    "FULLY_CONNECTED": _WEIGHTS,
    **{name: _WINDOW | {"activation"} for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D")},
    **{name: {"activation"} for name in ("ADD", "SUB", "MUL")},
    **{name: set() for name in ("MEAN", "REDUCE_MAX", "SOFTMAX", "LOG_SOFTMAX", "LEAKY_RELU")},
    **{name: set() for name in ("LOGISTIC", "TANH", "HARD_SWISH", "RELU", "RELU6")},
}
"""Each operator, and the keys that it takes beyond the common ones."""

_ONLY_INT8 = {"LOG_SOFTMAX", "HARD_SWISH"}
_MAX_VALUES = 1 << 22
_MAX_MACS = 1 << 30


def _as_pair(value: Any) -> Any:
    if isinstance(value, str) and re.search("[x×]", value):
        value = re.split("[x×]", value)
    if not isinstance(value, list | tuple):
        return value, value
    if len(value) != 2:
        raise ValueError("give one number, or [height, width]")
    return value


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("give a whole number")
    return value


_Count = Annotated[int, BeforeValidator(_not_boolean), Field(ge=1, le=32767)]
_Pair = Annotated[tuple[_Count, _Count], BeforeValidator(_as_pair)]


class OperatorSpec(BaseModel):
    """One operator. Pairs are height and width."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    operator: str
    name: str = "layer"
    input_size: _Pair = (1, 1)
    input_channels: _Count
    output_channels: _Count | None = None
    kernel: _Pair = (1, 1)
    stride: _Pair = (1, 1)
    dilation: _Pair = (1, 1)
    padding: Literal["same", "valid"] = "same"
    groups: _Count = 1
    batch: _Count = 1
    bias: bool = True
    bias_type: Literal["int32", "int64"] | None = None
    activation_type: Literal["int8", "int16"] = "int8"
    weight_type: Literal["int8", "int4"] = "int8"
    per_channel: bool | None = None
    activation: Literal["none", "relu", "relu6", "relu_n1_to_1"] = "none"
    seed: Annotated[int, Field(ge=0)] = 0

    @property
    def window(self) -> Window:
        return Window(self.kernel, self.stride, self.dilation, self.padding)

    @property
    def channels(self) -> int:
        """The channels of the output."""
        return self.output_channels or self.input_channels

    @field_validator(
        "padding", "weight_type", "bias_type", "activation_type", "activation", mode="before"
    )
    @classmethod
    def _in_any_case(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value

    @field_validator("operator")
    @classmethod
    def _known_operator(cls, name: str) -> str:
        if name.upper() not in OPERATORS:
            raise ValueError(f"give one of {', '.join(OPERATORS)}")
        return name.upper()

    @field_validator("name")
    @classmethod
    def _identifier(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name):
            raise ValueError("give a C identifier that starts with a letter")
        return name

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if idle := sorted(self.model_fields_set - _COMMON - OPERATORS[self.operator]):
            raise ValueError(f"{self.operator} takes no {' or '.join(idle)}: remove it")
        if self.activation_type == "int16" and self.operator in _ONLY_INT8:
            raise ValueError(f"TFLite has no {self.operator} on int16: remove activation_type")
        if self.activation_type == "int8" and self.bias_type == "int64":
            raise ValueError("an int64 bias needs activation_type: int16")
        narrow = self.activation_type == "int16" and self.bias_type == "int32"
        if narrow and not (self.bias and self.operator in ("CONV_2D", "FULLY_CONNECTED")):
            raise ValueError("on int16, TFLite Micro sums this in 64 bits: remove bias_type")
        if self.input_channels % self.groups or self.channels % self.groups:
            raise ValueError("groups must divide input_channels and output_channels")
        depthwise = self.operator == "DEPTHWISE_CONV_2D"
        if depthwise and self.channels % self.input_channels:
            raise ValueError("output_channels must be a multiple of input_channels")
        pixels = self.batch * math.prod(self.input_size)
        taps = math.prod(self.kernel)
        depth = 1 if depthwise or not self.has_weights else self.input_channels // self.groups
        macs = pixels * taps * depth * self.channels
        weights = macs if self.operator == "FULLY_CONNECTED" else macs // pixels
        padded = self.batch * math.prod(map(self._working_size, (0, 1)))
        values = padded * max(self.input_channels, self.channels)
        pooled = 0 if self.has_weights else macs // math.prod(self.stride) // 8
        if max(values, weights, pooled) > _MAX_VALUES or macs > _MAX_MACS:
            raise ValueError(
                f"this is too large: keep tensors under {_MAX_VALUES:,} values "
                f"and the work under {_MAX_MACS:,} MACs"
            )
        return self

    @property
    def has_weights(self) -> bool:
        return "bias" in OPERATORS[self.operator]

    def _working_size(self, axis: int) -> int:
        size = self.input_size[axis]
        if self.operator == "TRANSPOSE_CONV":
            return size * self.stride[axis] + self.kernel[axis]
        return size + sum(self.window.pads(axis, size))

    def network(self) -> tuple[Network, Tensor]:
        """The seeded network, and its output."""
        net = Network(self.seed, f"{self.operator}, made by dse models make", self.activation_type)
        return net, self.added_to(net)

    def added_to(self, net: Network) -> Tensor:
        """The operator's output, on new inputs of a network."""
        shape: tuple[int, ...] = (self.batch, *self.input_size, self.input_channels)
        if self.operator == "FULLY_CONNECTED":
            shape = (self.batch, math.prod(shape[1:]))
        x = net.input(shape, name="input")
        return self._weighted(net, x) if self.has_weights else self._plain(net, x)

    def _weighted(self, net: Network, x: Tensor) -> Tensor:
        layer = Weights(
            name="output", bias=self.bias, weight_type=self.weight_type, activation=self.activation
        )
        if self.per_channel is not None:
            layer["per_channel"] = self.per_channel
        if self.bias_type is not None:
            layer["bias_type"] = self.bias_type
        kernel, stride, dilation, padding = self.kernel, self.stride, self.dilation, self.padding
        match self.operator:
            case "FULLY_CONNECTED":
                return net.fully_connected(x, self.channels, **layer)
            case "TRANSPOSE_CONV":
                return net.transpose_conv(
                    x, self.channels, kernel, stride, padding=padding, **layer
                )
            case "DEPTHWISE_CONV_2D":
                times = self.channels // self.input_channels
                return net.depthwise(
                    x, kernel, stride, dilation=dilation, padding=padding, multiplier=times, **layer
                )
        return net.conv(
            x,
            self.channels,
            kernel,
            stride,
            dilation=dilation,
            padding=padding,
            groups=self.groups,
            **layer,
        )

    def _plain(self, net: Network, x: Tensor) -> Tensor:
        match self.operator:
            case "AVERAGE_POOL_2D" | "MAX_POOL_2D":
                pool = net.max_pool if self.operator == "MAX_POOL_2D" else net.average_pool
                return pool(
                    x,
                    self.kernel,
                    self.stride,
                    padding=self.padding,
                    activation=self.activation,
                    name="output",
                )
            case "ADD" | "SUB" | "MUL":
                scale = net.rng.uniform(0.005, 0.05) / net.fineness
                other = net.input(x.shape, scale=scale, name="input2")
                return net.binary(self.operator, x, other, self.activation, name="output")
            case "MEAN":
                return net.mean(x, name="output")
            case "REDUCE_MAX":
                return net.reduce_max(x, name="output")
            case "SOFTMAX":
                return net.softmax(x, name="output")
            case "LEAKY_RELU":
                return net.leaky_relu(x, name="output")
        return net.unary(self.operator, x, name="output")


def read_spec(path: Path) -> OperatorSpec:
    """Read a SPEC.yaml. The name of what is made defaults to the file's."""
    stem = re.sub(r"[^A-Za-z0-9_]", "_", path.stem)[:58]
    values = {"name": stem if stem[:1].isalpha() else f"layer_{stem}"} | read_yaml(path)
    return validate(OperatorSpec, values, path)
