"""usage: loader_job.py FILE SAMPLES SECONDS

Trains a small network on images that two DataLoader workers read from FILE and augment. It speaks
as steps.h describes. A step is whole epochs of SAMPLES until SECONDS have passed, at least one.
"""

import json
import os
import sys
import time

import torch
from torch import nn

SIDE = 64
IMAGE_BYTES = 3 * SIDE * SIDE
IMAGES_IN_FILE = 256
CLASSES = 10


class Images(torch.utils.data.Dataset):
    def __init__(self, path, length):
        self.length = length
        self.fd = os.open(path, os.O_RDWR | os.O_CREAT)
        os.write(self.fd, os.urandom(IMAGES_IN_FILE * IMAGE_BYTES))

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        data = bytearray(os.pread(self.fd, IMAGE_BYTES, index % IMAGES_IN_FILE * IMAGE_BYTES))
        image = torch.frombuffer(data, dtype=torch.uint8).view(3, SIDE, SIDE).float()
        top, left = torch.randint(8, (2,)).tolist()
        image = image[:, top:top + SIDE - 8, left:left + SIDE - 8].flip(2)
        return (image - image.mean()) / image.std(), index % CLASSES


@torch.no_grad()
def descend(model):
    """torch.optim would add seconds of imports to each run."""
    for parameter in model.parameters():
        parameter.add_(parameter.grad, alpha=-0.01)
    model.zero_grad()


def main(path, samples, seconds):
    cpus = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cpus[1:] or cpus)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(3, 16, 3, 2), nn.ReLU(), nn.Conv2d(16, 32, 3, 2), nn.ReLU(),
        nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, CLASSES),
    )
    loader = torch.utils.data.DataLoader(
        Images(path, int(samples)), 32, shuffle=True, num_workers=2, multiprocessing_context="fork"
    )

    print(os.getpid(), flush=True)
    for _ in sys.stdin:
        start, count = time.monotonic_ns(), 0
        while not count or time.monotonic_ns() - start < float(seconds) * 1e9:
            for images, labels in loader:
                nn.functional.cross_entropy(model(images), labels).backward()
                descend(model)
                count += len(labels)
        print(json.dumps({"wall_ns": time.monotonic_ns() - start, "count": count}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
