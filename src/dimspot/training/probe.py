"""A program that takes one training step on each GPU of a kind, and prints as JSON why each cannot.

It runs apart from the training, which so survives a driver that aborts, and holds no memory on a GPU that
belongs to another rank.
"""

import json
import sys

import torch
from torch import nn


def failure(device: str) -> str:
    """The first line of the error that a training step on `device` raises, or "" if it works."""
    try:
        net = nn.Sequential(nn.Conv2d(1, 8, 3), nn.BatchNorm2d(8), nn.Linear(6, 1)).to(device)
        net(torch.rand(2, 1, 8, 8, device=device)).square().mean().backward()
        torch.optim.Adam(net.parameters(), fused=True).step()
        # Kernels run in the background, and their errors show only when a result is read.
        return "" if all(each.isfinite().all() for each in net.parameters()) else "Its results are wrong."
    except Exception as error:  # Torch has no one kind of error for a device that it cannot use.
        return (str(error).strip() or repr(error)).splitlines()[0]


if __name__ == "__main__":
    print(json.dumps([failure(device) for device in sys.argv[1:]]))
