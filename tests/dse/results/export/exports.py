"""Two small models, and their exports under different names and schedules."""

import re
import subprocess

import dse
from dse.models.make import Network


def vision():
    net = Network(1)
    x = net.conv(net.input((1, 16, 16, 3)), 8, kernel=3, stride=2, activation="relu6")
    expanded = net.depthwise(net.conv(x, 24, activation="relu6"), activation="relu6")
    x = net.max_pool(net.add(x, net.conv(expanded, 8)), 2, 2)
    return net, net.build(net.conv(x, 12, kernel=3))


def sound():
    net = Network(2)
    x = net.conv(net.input((1, 20, 1, 6)), 16, kernel=(5, 1), activation="relu")
    x = net.mean(net.depthwise(x, kernel=(3, 1), activation="relu"))
    return net, net.build(net.softmax(net.fully_connected(x, 7)))


STREAMED = {"streams": [[0, 5]], "input.delivery": "rows", "input.type": "uint8"}


def export(model, folder, **options):
    """Into `folder`, with the model file beside it."""
    path = folder.with_suffix(".tflite")
    path.write_bytes(model)
    return dse.compile(path, folder, **options)


def snippet(folder, language, index=0, readme="README.md"):
    """A block of code from the export's README."""
    text = (folder / readme).read_text("utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)[index]


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr
    return result.stdout
