"""Seeded PyTorch models. Imported only inside tests that are marked `torch`."""

import warnings

import torch
from torch import nn
from torchvision import models


class Audio(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            *(nn.Conv1d(1, 8, 9, stride=4, padding=4), nn.BatchNorm1d(8), nn.ReLU()),
            *(nn.MaxPool1d(2), nn.Conv1d(8, 8, 3, padding=2, dilation=2, groups=8), nn.ReLU6()),
            *(nn.Conv1d(8, 16, 1), nn.LeakyReLU(0.1), nn.AvgPool1d(4)),
        )
        self.classes = nn.Sequential(nn.Dropout(), nn.Linear(16 * 8, 6))

    def forward(self, wave):
        features = self.features(wave)
        return self.classes(features.view(features.size(0), -1))


class TwoByTwo(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Conv2d(3, 8, 3, stride=2, padding=1)
        self.gate = nn.Linear(5, 8)
        self.mask = nn.Conv2d(8 + 3, 2, 3, padding=1)
        self.scores = nn.Linear(8 + 5, 4)

    def forward(self, image, sensors):
        features = self.down(image).relu() * self.gate(sensors).sigmoid()[:, :, None, None]
        large = nn.functional.interpolate(features, scale_factor=2)
        return {
            "mask": self.mask(torch.cat([large, image], 1)),
            "scores": self.scores(torch.cat([features.mean((2, 3)), sensors], 1)).softmax(1),
        }


def _narrow_resnet18():
    """torchvision's ResNet-18 has no width of its own to set."""
    model = models.resnet18(num_classes=100)
    for name, layer in list(model.named_modules()):
        if isinstance(layer, nn.Conv2d):
            sizes = max(layer.in_channels // 8, 3), layer.out_channels // 8, layer.kernel_size
            model.set_submodule(name, nn.Conv2d(*sizes, layer.stride, layer.padding, bias=False))
        elif isinstance(layer, nn.BatchNorm2d):
            model.set_submodule(name, nn.BatchNorm2d(layer.num_features // 8))
    model.fc = nn.Linear(64, 100)
    return model


PICTURE = {"x": (3, 64, 64)}
MODELS = {
    "mobilenet_v2": (lambda: models.mobilenet_v2(width_mult=0.35, num_classes=100), PICTURE),
    "mobilenet_v3_small": (
        lambda: models.mobilenet_v3_small(width_mult=0.5, num_classes=100),
        PICTURE,
    ),
    "squeezenet1_1": (lambda: models.squeezenet1_1(num_classes=100), {"x": (3, 48, 48)}),
    "resnet18": (_narrow_resnet18, PICTURE),
    "audio": (Audio, {"wave": (1, 256)}),
    "two_by_two": (TwoByTwo, {"image": (3, 12, 16), "sensors": (5,)}),
}


def make(name):
    """The module, and a function that draws a number of samples for each input."""
    torch.manual_seed(0)
    build, shapes = MODELS[name]
    return build().eval(), lambda n: {key: torch.randn(n, *shape) for key, shape in shapes.items()}


def export(module, example, folder, form):
    arguments = tuple(example.values())
    path = folder / ("model.pt2" if form == "pt2" else "model.onnx")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if form == "pt2":
            torch.export.save(torch.export.export(module, arguments), path)
        elif form == "dynamo":
            torch.onnx.export(module, arguments, path, verbose=False, external_data=True)
        else:
            torch.onnx.export(
                module,
                arguments,
                path,
                dynamo=False,
                opset_version=13,
                input_names=list(example),
                dynamic_axes={name: {0: "batch"} for name in example},
            )
    return path
