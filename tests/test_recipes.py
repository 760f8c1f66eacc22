"""What the papers' recipes need: several processes, pre-training, mixed precision."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from drawn import one_line, page
from PIL import Image
from scipy.io import savemat
from small import small
from typer.testing import CliRunner

from rpt.checkpoint import load_checkpoint
from rpt.config import PRESETS, read_config
from rpt.data import batches
from rpt.data.datasets import read_dataset
from rpt.models.network import Network
from rpt.training import trainer
from rpt.training.cli import app
from rpt.training.optimisers import make_optimisers, rate_at
from rpt.training.stages import train
from rpt_runtime import InputError
from rpt_runtime.scales import first_scale


def log(out):
    return [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]


@pytest.fixture
def synthtext(tmp_path):
    """Pictures with one, two and many words, in the cell arrays that MATLAB writes."""
    (tmp_path / "SynthText" / "8").mkdir(parents=True)
    names, boxes = np.empty((1, 3), object), np.empty((1, 3), object)
    labels = []
    for index, count in enumerate((1, 2, 6)):
        pixels, words = page(200, 200, 18, index)
        names[0, index] = f"8/ballet_{index}.jpg"
        Image.fromarray(pixels).save(tmp_path / "SynthText" / names[0, index])
        labels.append(np.array([word.polygon for word in words[:count]]))
        boxes[0, index] = labels[-1].transpose(2, 1, 0).squeeze()
    savemat(tmp_path / "SynthText" / "gt.mat", {"imnames": names, "wordBB": boxes})
    return tmp_path / "SynthText", labels


def test_synthtext_is_read_and_its_faults_are_named(synthtext):
    folder, labels = synthtext
    for sample, expected in zip(read_dataset(folder), labels, strict=True):
        np.testing.assert_array_equal([word.polygon for word in sample.words], expected)
    (folder / "8" / "ballet_1.jpg").unlink()
    with pytest.raises(InputError, match=r"ballet_1\.jpg: is listed"):
        read_dataset(folder)
    (folder / "gt.mat").write_bytes((folder / "gt.mat").read_bytes()[:300])
    with pytest.raises(InputError, match=r"gt\.mat: not SynthText"):
        read_dataset(folder)


def test_pre_training_comes_first_and_hands_its_weights_on(synthtext, labelled, tmp_path):
    config = small("dptnet-tiny", train={"pretrain_steps": 3, "init_rate": 1e-8})
    train(config, [labelled], tmp_path, epochs=1, pretrain=synthtext[0], device="cpu")
    assert log(tmp_path / "pretrain")[-1]["step"] == 3 and log(tmp_path)[-1]["step"] == 10
    first, second = (load_checkpoint(f / "last.pth") for f in (tmp_path / "pretrain", tmp_path))
    torch.testing.assert_close(*(list(each.network.parameters()) for each in (first, second)))


def test_crops_depend_on_neither_the_processes_nor_the_cache(labelled, monkeypatch):
    sets, config = [read_dataset(labelled)], small("db-r18")
    whole = batches.Batches(sets, config)[7]
    uncached = batches.Batches(sets, replace(config, data=replace(config.data, cache_gb=0)), 0, 2)
    monkeypatch.setattr(batches, "MAX_PREPARED", 0)
    unprepared = batches.Batches(sets, config, 1, 2)
    for part, crops in enumerate((uncached[7], unprepared[7])):
        torch.testing.assert_close(crops, {name: x[part::2] for name, x in whole.items()})


def test_two_processes_share_a_run_and_resume_it(tiny, labelled, tmp_path):
    script = tmp_path / "spy.py"
    script.write_text(f"""
import torch
from rpt.training import cli, trainer
finish = trainer.Run.finish
def spy(run):
    finish(run)
    state = [run.step, list(run.network.parameters())]
    torch.save(state, {str(tmp_path)!r} + f"/{{run.team.rank}}.pt")
trainer.Run.finish = spy
cli.app()
""")
    out = tmp_path / "run"
    arguments = list(map(str, [tiny, "--data", labelled, "--out", out, "--device", "cpu"]))
    assert CliRunner().invoke(app, [*arguments, "--epochs", "1"]).exit_code == 0
    alone = log(out)[-1]
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    minutes = str((alone["seconds"] + 2) / 60)
    result = subprocess.run(
        [*launch, "--local-addr=127.0.0.1", script, *arguments, "--minutes", minutes],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    assert result.stderr.count(f"resuming at step {alone['step']},") == 1
    leader, other = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    assert leader[0] == log(out)[-1]["step"] > alone["step"]
    torch.testing.assert_close(other, leader, rtol=0, atol=0)


def test_float16_skips_a_step_that_overflows(tiny, labelled, tmp_path, monkeypatch):
    edge_losses, steps = trainer.edge_losses, iter(range(100))

    def overflowing(maps, batch):
        factor = 1e30 if next(steps) == 1 else 1
        return {name: factor * loss for name, loss in edge_losses(maps, batch).items()}

    monkeypatch.setattr(trainer, "fast_dtype", lambda device: torch.float16)
    monkeypatch.setattr(trainer, "edge_losses", overflowing)
    config = read_config(str(tiny))
    config = replace(config, data=replace(config.data, crop=64))
    train(config, [labelled], tmp_path, epochs=2, device="cpu")
    saved = load_checkpoint(tmp_path / "last.pth")
    taken = saved.run["optimisers"][1]["state"][0]["step"]
    assert saved.network.is_finite() and 0 < taken < saved.run["step"]


def test_the_papers_optimisers_and_schedules():
    dptnet = PRESETS["dptnet-tiny"].train
    assert rate_at(0.5, dptnet) == pytest.approx(0.007 * 0.5**0.9)
    (optimiser,) = make_optimisers(Network(small("dptnet-tiny")), dptnet)
    (group,) = optimiser.param_groups
    assert (group["momentum"], group["weight_decay"]) == (0.9, 1e-4)
    network = Network(small("rpt"))
    (optimiser,) = make_optimisers(network, PRESETS["rpt"].train)
    shares = {p: group["share"] for group in optimiser.param_groups for p in group["params"]}
    assert shares[network.body.backbone.stem[0].weight] == 0.1
    assert shares[network.body.score_map.region] == 1


def test_a_test_size_scales_both_ways_but_never_blows_up_a_strip():
    settings = PRESETS["rpt"].detect
    assert [first_scale(*size, settings) for size in [(400, 600), (3200, 1600)]] == [2, 0.5]
    assert first_scale(10, 100_000, settings) == 4


def test_a_missing_pre_training_set_gets_one_line(labelled, tmp_path):
    arguments = ["edge", "--data", labelled, "--out", tmp_path, "--pretrain", tmp_path / "none"]
    one_line(CliRunner().invoke(app, list(map(str, arguments))), "none: no such file or folder")
