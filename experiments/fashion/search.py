"""Small networks for Fashion-MNIST. `dse run fashion.yaml` calls build and train."""

from pathlib import Path

import numpy as np
import torch
from optuna import Trial, TrialPruned
from torch import nn

EPOCHS, BATCH, WATCHED = 3, 128, 2000

with np.load(Path(__file__).with_name("train.npz")) as stored:
    pictures = torch.tensor(stored["pictures"]).float() / 255
    labels = torch.tensor(stored["labels"]).long()


def build(trial: Trial) -> nn.Module:
    layers: list[nn.Module] = []
    channels, side = 1, 28
    for stage, most in enumerate((24, 48, 64)[: trial.suggest_int("depth", 2, 3)]):
        width = trial.suggest_int(f"width{stage}", 8, most, step=8)
        # A stride halves the picture for a quarter of the work that a pool needs.
        strided = trial.suggest_categorical(f"strided{stage}", [True, False])
        convolution = nn.Conv2d(channels, width, 3, 2 if strided else 1, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(width), nn.ReLU()]
        layers += [] if strided else [nn.MaxPool2d(2)]
        channels, side = width, (side + strided) // 2
    features = channels * side**2
    layers.append(nn.Flatten())
    if hidden := trial.suggest_categorical("hidden", [0, 32, 64]):
        layers += [nn.Linear(features, hidden), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(hidden or features, 10))


def tutorial(trial: Trial) -> nn.Module:
    """The usual network, to compare with."""
    return nn.Sequential(
        *(nn.Conv2d(1, 32, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(32, 64, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(1600, 10)),
    )


def train(model: nn.Module, trial: Trial) -> nn.Module:
    taught = len(labels) - WATCHED
    optimizer = torch.optim.AdamW(model.to(memory_format=torch.channels_last).parameters())
    steps = EPOCHS * -(-taught // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=steps)
    for epoch in range(EPOCHS):
        model.train()
        for batch in torch.randperm(taught).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(pictures[batch]), labels[batch]).backward()
            optimizer.step()
            schedule.step()
        with torch.no_grad():
            answers = model.eval()(pictures[taught:]).argmax(1)
        trial.report((answers == labels[taught:]).float().mean().item(), epoch)
        if epoch < EPOCHS - 1 and trial.should_prune():
            raise TrialPruned
    return model.to(memory_format=torch.contiguous_format)
