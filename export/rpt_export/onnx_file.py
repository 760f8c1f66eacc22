"""Checkpoint in, checked ONNX file out."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import onnx

from rpt.checkpoint import load_checkpoint
from rpt.synth.resources import Resources
from rpt.torch_backend import TorchBackend
from rpt_export.parity import LIMITS, compare
from rpt_export.precisions import convert
from rpt_export.samples import check_batches
from rpt_export.tracing import trace
from rpt_runtime.backends.opening import installed_backends, open_onnx
from rpt_runtime.errors import InputError
from rpt_runtime.files import atomic
from rpt_runtime.settings import METADATA_KEY

PROMPT_KEY = "rpt.prompt"


@dataclass(frozen=True)
class Export:
    differences: dict[str, float]  # from the checkpoint, on each installed backend
    folded: list[str]  # the encoders that became constants
    prompt: str | None
    weights_before: int
    weights_after: int

    def folding(self) -> list[str]:
        """What to tell the user of it."""
        if not self.folded:
            return []
        before, after = self.weights_before / 1e6, self.weights_after / 1e6
        return [
            f"folded the {' and the '.join(self.folded)} for the prompt {self.prompt!r}",
            f"the network had {before:.1f} M weights, and the graph has {after:.1f} M",
        ]


def export_onnx(
    checkpoint: Path,
    output: Path,
    precision: str = "fp32",
    calibration: Sequence[Path] = (),
    prompt: str | None = None,
) -> Export:
    """Write `output`, or raise `ParityError` if it would disagree with the checkpoint."""
    if precision not in LIMITS:
        raise ValueError(f"precision must be one of {', '.join(LIMITS)}, not {precision!r}")
    if output.suffix.lower() != ".onnx" or output.resolve() == checkpoint.resolve():
        raise InputError(output, "the output must end in .onnx, and not be the checkpoint")
    source = load_checkpoint(checkpoint)
    if prompt is not None:
        if source.network.body.prompt is None:
            raise InputError(checkpoint, "its network has no prompt to replace")
        source.network.body.set_prompt(prompt)
    prompt = source.network.body.prompt
    settings, resources = source.config.detect, Resources.built_in()
    reference = TorchBackend(source.network, settings)
    expected = [(batch, reference(batch)) for batch in check_batches(resources, settings)]

    folded = source.network.folded()
    model = trace(folded, settings.stride)
    notes = {METADATA_KEY: settings.to_metadata()} | ({PROMPT_KEY: prompt} if prompt else {})
    onnx.helper.set_model_props(model, notes)
    before = sum(each.numel() for each in source.network.parameters())
    after = sum(math.prod(each.dims) for each in model.graph.initializer)
    model = convert(model, str(output), precision, settings.stride, calibration)

    content = model.SerializeToString()
    differences = {
        name: compare(open_onnx(content, str(output), name), expected, precision)
        for name in installed_backends() or ["auto"]
    }
    with atomic(output) as draft:
        draft.write_bytes(content)
    return Export(differences, folded.folded_encoders, prompt, before, after)
