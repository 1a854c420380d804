"""A small PyTorch training run: DataLoader workers feed a model of deeply nested modules."""

import time

import torch

DEPTH = 20
STEPS = 30
BATCH = 4
WIDTH = 256


class Slow(torch.utils.data.Dataset):
    def __len__(self):
        return STEPS * BATCH

    def __getitem__(self, index):
        return load_sample(index)  # loads


def load_sample(index):
    time.sleep(0.01)  # waits for storage
    checksum = sum(range(300_000))  # decodes
    return torch.full((WIDTH,), float(checksum % 7 + index % 3))


class Leaf(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.eye(WIDTH))

    def forward(self, batch):
        time.sleep(0.005)  # stalls in the model
        return batch @ torch.linalg.matrix_power(self.weight, 127)  # multiplies


class Block(torch.nn.Module):
    def __init__(self, depth):
        super().__init__()
        self.inner = Block(depth - 1) if depth > 1 else Leaf()

    def forward(self, batch):
        return self.inner(batch)  # descends


def train():
    torch.set_num_threads(1)
    model = Block(DEPTH)
    loader = torch.utils.data.DataLoader(
        Slow(), BATCH, num_workers=2, multiprocessing_context="fork"
    )
    for batch in loader:  # waits for a batch
        model(batch).mean().backward()  # steps


if __name__ == "__main__":
    train()  # trains
