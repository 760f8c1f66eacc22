"""The network alone, at the papers' input sizes."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import onnx

from rpt_export.halve import is_half
from rpt_export.parity import LIMITS
from rpt_export.precisions import convert
from rpt_runtime import Detector
from rpt_runtime.backends.opening import CHECKPOINT_MAGIC, installed_backends, open_onnx, read_model
from rpt_runtime.backends.protocol import Backend
from rpt_runtime.pictures import read_picture
from rpt_runtime.tiling import resize
from timing import Table, in_turns, spread

EXAMPLE = Path(__file__).parents[1] / "docs" / "example.jpg"
# DB's test sizes for ICDAR 2015, and for a picture of 4:3 in Total-Text and CTW1500.
SIZES = ((1280, 736), (1056, 800), (1376, 1024))
# From each paper, on its authors' GPU: IoU F on ICDAR 2015, and frames a second on MSRA-TD500.
PUBLISHED = {
    "db-r18": (82.3, 62),
    "dptnet-tiny": (83.3, 49),
    "db-r50": (85.4, 32),
    "dptnet-normal": (88.4, 26),
    "rpt": (90.9, ""),
}


def _timed(backends: dict[str, Backend], size: tuple[int, int], seconds: float) -> Table:
    batch = resize(read_picture(EXAMPLE), *size)[None]
    calls: dict[str, Callable[[], object]] = {n: partial(b, batch) for n, b in backends.items()}
    return {name: spread(times) for name, times in in_turns(calls, seconds).items()}


def _variants(model: Path, scratch: Path) -> Iterator[tuple[str, Backend]]:
    """The model on each CPU backend in each precision, and on a GPU if it would run on one."""
    content = read_model(model)
    as_it_opens = Detector(model).backend
    if as_it_opens.name not in installed_backends():
        yield as_it_opens.name, as_it_opens
    if content.startswith(CHECKPOINT_MAGIC):
        from rpt_export.onnx_file import export_onnx

        export_onnx(model, scratch / "model.onnx")
        content = read_model(scratch / "model.onnx")
    elif model.suffix.lower() != ".onnx":
        return
    graph, stride = onnx.load_from_string(content), as_it_opens.settings.stride
    for precision in ["fp16"] if is_half(graph) else LIMITS:
        converted = convert(graph, str(model), precision, stride).SerializeToString()
        for backend in installed_backends():
            yield f"{backend} {precision}", open_onnx(converted, str(model), backend)


def precisions(model: Path, scratch: Path) -> Table:
    backends = dict(_variants(model, scratch))
    table: Table = {name: {} for name in backends}
    for size in SIZES:
        for name, row in _timed(backends, size, 0.3).items():
            table[name] |= {f"{size[0]} x {size[1]}, {key}": value for key, value in row.items()}
    return table


def papers() -> Table:
    """Each paper's network in PyTorch at 1280 x 736. Training would not change its time."""
    from rpt.config import PRESETS
    from rpt.models.network import Network
    from rpt.torch_backend import CudaBackend, TorchBackend, choose_device

    device, backends, weights = choose_device("auto"), dict[str, Backend](), {}
    for name in PUBLISHED:
        network = Network(PRESETS[name], download=False).eval()
        forms = {name: network.folded()} | ({"rpt, not folded": network} if name == "rpt" else {})
        for form, each in forms.items():
            settings = PRESETS[name].detect
            weights[form] = sum(x.numel() for x in each.parameters()) / 1e6
            backends[form] = (
                CudaBackend(each, settings, device)
                if device.type == "cuda" and form == name
                else TorchBackend(each.to(device), settings)
            )
    table = _timed(backends, SIZES[0], 2.0)
    for name, row in table.items():
        row["Weights, M"] = weights[name]
        row |= dict(
            zip(("The paper's F", "The paper's FPS"), PUBLISHED.get(name, ()), strict=False)
        )
    return table
