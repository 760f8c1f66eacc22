"""Make a checkpoint the bundled model: python recipes/bundle.py CHECKPOINT [PICTURES...]

The folders of pictures calibrate the int8 file.
"""

import sys
from dataclasses import replace
from pathlib import Path

import torch

from rpt import checkpoint
from rpt.config import PRESETS
from rpt_export.onnx_file import export_onnx
from rpt_runtime.backends import opening


def bundle(source: Path, calibration: list[Path]) -> None:
    trained = checkpoint.load_checkpoint(source)
    config = replace(trained.config, detect=PRESETS["edge"].detect)
    checkpoint.Checkpoint(config, trained.network).save(checkpoint.BUNDLED, torch.float16)
    export = export_onnx(checkpoint.BUNDLED, opening.BUNDLED, "int8", calibration)
    print("int8 differs from the checkpoint by", export.differences)


if __name__ == "__main__":
    bundle(Path(sys.argv[1]), [Path(folder) for folder in sys.argv[2:]])
