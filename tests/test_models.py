"""The papers' models: each one learns, and exports as itself."""

import copy
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from drawn import iou_f, one_line, page
from gpus import REAL_GPU, can_build
from PIL import Image
from small import NETWORKS, small
from typer.testing import CliRunner

from rpt.checkpoint import Checkpoint, load_checkpoint
from rpt.config import PRESETS
from rpt.data.db_targets import draw_db_targets
from rpt.data.targets import shrink_words
from rpt.models.dptnet import DualPathBlock, WindowAttention
from rpt.models.network import Network
from rpt.torch_backend import TorchBackend
from rpt.training.losses import db_losses
from rpt.training.optimisers import make_optimisers
from rpt_export.cli import app as export
from rpt_export.precisions import convert
from rpt_runtime import Detector
from rpt_runtime.backends.opening import open_onnx
from rpt_runtime.backends.per_shape import GRAPH_AFTER

PAGES = [page(96, 64, 20, seed, leading=1.3) for seed in range(3)]


def batch():
    identity = np.eye(2, 3, dtype=np.float32)
    drawn = [draw_db_targets(shrink_words(words, 0.4), identity, 96) for _, words in PAGES]
    targets = {name: torch.tensor(np.stack([t[name][:64] for t in drawn])) for name in drawn[0]}
    return targets | {"pixels": torch.tensor(np.stack([pixels for pixels, _ in PAGES]))}


def loss(network, config, crops):
    return sum(db_losses(network(crops["pixels"]), crops, config.train.binary_loss).values())


def test_every_preset_is_tested():
    assert {"edge", *NETWORKS} == set(PRESETS)


@pytest.fixture(scope="module", params=NETWORKS)
def trained(request):
    torch.manual_seed(0)
    config = small(request.param, train={"optimiser": "adamw", "backbone_rate": 1})
    network, crops = Network(config), batch()
    (optimiser,) = make_optimisers(network, config.train)
    # Dice learns sooner than cross-entropy.
    steps, rate, rise = (80, 6e-3, 1) if config.train.binary_loss == "dice" else (170, 1e-2, 10)
    for step in range(steps):
        for group in optimiser.param_groups:
            group["lr"] = rate * min((step + 1) / rise, 1, (steps - step) / 60)
        loss(network, config, crops).backward()
        optimiser.step()
        optimiser.zero_grad()
    return Checkpoint(config, network.eval())


def test_it_overfits_a_few_pictures(trained):
    detector = Detector(TorchBackend(trained.network, trained.config.detect))
    assert [iou_f(words, detector(pixels)) for pixels, words in PAGES] == [100] * len(PAGES)


@pytest.fixture(scope="module")
def exported(trained, tmp_path_factory):
    """The checkpoint, its ONNX file, and what the command said."""
    path = tmp_path_factory.mktemp("export") / "m.pth"
    network = copy.deepcopy(trained.network)
    for name, parameter in network.named_parameters():
        if name.endswith(".gain"):
            parameter.data.fill_(0.7)
    Checkpoint(trained.config, network).save(path)
    options = ["--prompt", "street sign"] if network.body.prompt else []
    result = CliRunner().invoke(export, ["onnx", str(path), *options])
    assert result.exit_code == 0, result.output
    return load_checkpoint(path), path.with_suffix(".onnx"), result.stderr


def test_its_export_matches_at_another_size_and_batch(exported):
    source, path, _ = exported
    reference = TorchBackend(copy.deepcopy(source.network), source.config.detect)
    pixels = np.stack([page(224, 160, 20, seed)[0] for seed in range(3)])
    maps = Detector(path, device="cpu").backend(pixels)
    if source.network.body.prompt:
        from_default = np.abs(maps["score"] - reference(pixels)["score"]).max()
        reference.network.body.set_prompt("street sign")
        assert np.abs(maps["score"] - reference(pixels)["score"]).max() < from_default / 10
    for name, expected in reference(pixels).items():
        np.testing.assert_allclose(maps[name], expected, atol=1e-3)


def test_its_export_is_folded(exported):
    source, path, said = exported
    graph = onnx.load(path).graph
    assert "BatchNormalization" not in {node.op_type for node in graph.node}
    assert not [each.name for each in graph.initializer if "threshold" in each.name]
    if source.network.body.prompt:
        # Only the text transformer has a layer of 4 x 24 units.
        transformer = [each for each in graph.initializer if sorted(each.dims) == [24, 96]]
        folds_both = source.config.model == "rpt"
        assert bool(transformer) != folds_both
        assert "folded the text encoder" in said and "M weights" in said
        assert ("and the prompt encoder" in said) == folds_both


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_a_lower_precision_finds_the_same_words(exported, precision):
    _, path, _ = exported
    lower = convert(onnx.load(path), "", precision, 32, calibration=[pictures(path.parent)])
    pixels, _ = PAGES[0]
    found = Detector(open_onnx(lower.SerializeToString(), ""))(pixels)
    assert len(found) > 0
    np.testing.assert_allclose(found.boxes, Detector(path)(pixels).boxes, atol=2)


def pictures(folder):
    for index, (pixels, _) in enumerate(PAGES):
        Image.fromarray(pixels).save(folder / f"{index}.png")
    return folder


@can_build
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_nvidias_builder_takes_it(exported, precision):
    source, path, _ = exported
    if source.config.model in ("dptnet-normal", "db-r50"):
        pytest.skip("the smaller model of its family has the same layers")
    result = CliRunner().invoke(export, ["trt", str(path), "--precision", precision])
    assert result.exit_code == 0, result.output
    assert path.with_suffix(".trt").stat().st_size > 100_000


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=REAL_GPU)])
def test_its_checkpoint_runs_folded(trained, device, tmp_path):
    trained.save(tmp_path / "m.pth")
    detector = Detector(tmp_path / "m.pth", device=device)
    for pixels, words in PAGES * (GRAPH_AFTER // 2):
        assert iou_f(words, detector(pixels)) == 100


def test_only_rpt_takes_a_prompt(tmp_path):
    arguments = ["onnx", "bundled", "--prompt", "cat", "--output", str(tmp_path / "m.onnx")]
    one_line(CliRunner().invoke(export, arguments), "no prompt")


SWITCHES = ["general_prompt", "region_prompt", "enhancement", "shared_position"]
SWITCHES += ["interaction", "distance_loss", "fusion"]


@pytest.mark.parametrize(
    ("model", "changes"),
    [(model, {}) for model in NETWORKS]
    + [("rpt-paper", {switch: False}) for switch in SWITCHES]
    + [("rpt", {"grid": 5}), ("dptnet-tiny", {"transformer": False})]
    + [("dptnet-tiny", {"connection": False})],
    ids=str,
)
def test_every_trainable_weight_gets_a_gradient(model, changes):
    torch.manual_seed(0)
    config = small(model, changes)
    network = Network(config)
    for parameter in network.parameters():  # ResNets start with their branches switched off
        parameter.data.add_(0.02 * torch.randn_like(parameter))
    crops = {name: torch.cat([x, x, x], 1) for name, x in batch().items()}
    total = loss(network, config, crops)
    total.backward()
    idle = [
        name
        for name, parameter in network.named_parameters()
        if parameter.requires_grad and (parameter.grad is None or not parameter.grad.any())
    ]
    assert idle == []
    if changes:
        torch.manual_seed(0)
        usual = Network(small(model))
        same_weights = usual.state_dict().keys() == network.state_dict().keys()
        if same_weights and "grid" not in changes:  # then the switch must change the sums
            usual.load_state_dict(network.state_dict())
            assert loss(usual, config, crops) != total


@pytest.mark.parametrize(("model", "paper"), [("dptnet-tiny", 11e6), ("dptnet-normal", 19e6)])
def test_dptnet_has_the_papers_size(model, paper):
    count = sum(parameter.numel() for parameter in Network(PRESETS[model]).parameters())
    assert count == pytest.approx(paper, rel=0.1)


def test_window_attention_stays_in_its_window():
    x = torch.randn(2, 8, 7, 10, requires_grad=True)
    WindowAttention(8, 2, 4)(x)[1, :, 5, 6].sum().backward()
    expected = torch.zeros(2, 7, 10, dtype=torch.bool)
    expected[1, 4:, 4:8] = True
    assert torch.equal(x.grad.any(1), expected)


@pytest.mark.parametrize("connection", [False, True])
def test_the_channel_gate_carries_the_whole_map_and_trains_at_batch_one(connection):
    torch.manual_seed(0)
    block = DualPathBlock(32, replace(PRESETS["dptnet-tiny"].network, connection=connection))
    x = torch.randn(1, 32, 12, 12, requires_grad=True)
    assert block(x).isfinite().all()
    block.eval()(x)[0, :, 0, 0].square().sum().backward()
    assert bool(x.grad[0, :, 11, 11].any()) == connection


def test_db_targets_have_the_papers_values():
    (word,) = page(96, 40, 20)[1][:1]
    word = replace(word, polygon=np.float32([[20, 30], [120, 30], [120, 70], [20, 70]]))
    targets = draw_db_targets(shrink_words([word], 0.4), np.eye(2, 3, dtype=np.float32), 128)
    # The distance is 4000 * (1 - 0.16) / 280 = 12.
    column = {name: values[:, 70] for name, values in targets.items()}
    for name, first, last in [("region", 42, 58), ("text", 30, 70), ("threshold_mask", 18, 82)]:
        assert np.flatnonzero(column[name])[[0, -1]] == pytest.approx([first, last], abs=1)
    assert column["threshold"][[10, 24, 30, 36, 50]] == pytest.approx([0.3, 0.5, 0.7, 0.5, 0.3])


def test_three_hard_negatives_count_for_each_positive():
    logits = torch.linspace(-4, 4, 10_000).reshape(1, 1, 100, 100).requires_grad_()
    region, mask = torch.zeros(1, 100, 100), torch.ones(1, 100, 100)
    region[0, :2], mask[0, -1] = 1, 0
    crops = {"region": region, "mask": mask, "threshold": region, "threshold_mask": region}
    db_losses({"probability": logits, "threshold": logits}, crops, "dice")["probability"].backward()
    assert logits.grad[0, 0].any(1).nonzero().ravel().tolist() == [0, 1, 93, 94, 95, 96, 97, 98]
