"""Checkpoints: weights with their configuration, and what a run needs to resume."""

from __future__ import annotations

import io
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from rpt.config import Config, config_from
from rpt.models.network import Network
from rpt_runtime.errors import InputError, blaming
from rpt_runtime.files import atomic

FORMAT = 1
BUNDLED = Path(__file__).parent / "models" / "edge.pth"


@dataclass(frozen=True)
class Checkpoint:
    config: Config
    network: Network
    run: dict[str, Any] | None = None  # the trainer's own state, in last.pth only

    def save(self, path: Path, dtype: torch.dtype = torch.float32) -> None:
        """Write the file whole or not at all, with the kernels stored as `dtype`.

        Frozen weights from the hub are left out. Their checksums stand in for them.
        """
        weights = {
            name: value.to("cpu", dtype if value.ndim > 1 else value.dtype)
            for name, value in self.network.own_weights().items()
        }
        content = {"format": FORMAT, "config": asdict(self.config), "weights": weights}
        packed = io.BytesIO()  # on a full disk, torch.save's own error names no cause
        torch.save(content | {"hub": self.network.from_hub, "run": self.run}, packed)
        with atomic(path) as draft:
            draft.write_bytes(packed.getbuffer())


def load_checkpoint(path: Path) -> Checkpoint:
    """Open a checkpoint on the CPU, in evaluation mode. No code in the file can run.

    The name ``bundled`` stands for the checkpoint of the model that ships with RPT.
    """
    path = BUNDLED if path == Path("bundled") else path
    with blaming(path, "not an RPT checkpoint, or a damaged one"), path.open("rb") as file:
        content = torch.load(file, map_location="cpu", weights_only=True)
        if content["format"] > FORMAT:
            raise InputError(path, f"has format {content['format']}; upgrade RPT to open it")
        try:
            config = config_from(content["config"])
        except ValueError as error:
            raise InputError(path, str(error)) from error
        network = Network(config, download=bool(content.get("hub")))
        network.load_own_weights(content["weights"])
        if network.from_hub != content.get("hub", {}):
            raise InputError(path, "was trained on other frozen weights than the hub now supplies")
        if not network.is_finite():
            raise InputError(path, "some of its weights are not finite numbers")
        return Checkpoint(config, network.eval(), content["run"])
