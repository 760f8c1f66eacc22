"""Average checkpoints of one lineage: python recipes/average.py OUTPUT CHECKPOINT...

A model and its fine-tuned successor lie in one valley of the loss, and between them is lower.
"""

import sys
from pathlib import Path

import torch

from rpt.checkpoint import Checkpoint, load_checkpoint


def average(sources: list[Path]) -> Checkpoint:
    checkpoints = [load_checkpoint(path) for path in sources]
    states, last = [each.network.own_weights() for each in checkpoints], checkpoints[-1]
    last.network.load_own_weights(
        {name: torch.stack([each[name].double() for each in states]).mean(0) for name in states[0]}
    )
    return Checkpoint(last.config, last.network)


if __name__ == "__main__":
    average([Path(each) for each in sys.argv[2:]]).save(Path(sys.argv[1]))
