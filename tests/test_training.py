import json
import os
import pickle
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from drawn import one_line, write_set
from filelock import FileLock
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from typer.testing import CliRunner

from rpt.checkpoint import Checkpoint, load_checkpoint
from rpt.config import Config, TrainConfig, read_config
from rpt.models.network import Network
from rpt.training import trainer
from rpt.training.budget import Clock
from rpt.training.cli import app
from rpt.training.optimisers import orthogonalise, rate_at
from rpt_runtime import InputError

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


def run(model, data, out, *more):
    return CliRunner().invoke(app, list(map(str, [model, "--data", data, "--out", out, *more])))


def log(out):
    return [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]


def test_a_stopped_run_ends_with_the_weights_of_an_unbroken_one(
    tiny, labelled, tmp_path, monkeypatch
):
    options = ("--epochs", 3, "--device", "cpu")
    assert run(tiny, labelled, tmp_path / "whole", *options).exit_code == 0
    learn = trainer.Run._learn

    def interrupted(self, batch):
        losses = learn(self, batch)
        if self.step == 6:
            raise KeyboardInterrupt
        return losses

    with monkeypatch.context() as patch:
        patch.setattr(trainer, "SAVE_SECONDS", 0)
        patch.setattr(trainer.Run, "_learn", interrupted)
        assert run(tiny, labelled, tmp_path / "broken", *options).exit_code == 130
    assert "resuming at step 5" in run(tiny, labelled, tmp_path / "broken", *options).stderr

    whole, broken = (load_checkpoint(tmp_path / n / "last.pth") for n in ("whole", "broken"))
    torch.testing.assert_close(broken.network.state_dict(), whole.network.state_dict())


@posix
def test_the_same_command_resumes_after_a_kill(tiny, labelled, tmp_path):
    start = "from rpt.training.cli import app; app()"
    arguments = list(map(str, [tiny, "--data", labelled, "--out", tmp_path, "--minutes", 0.06]))
    with subprocess.Popen([sys.executable, "-c", start, *arguments]) as process:
        while not (tmp_path / "metrics.jsonl").exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert "resuming at step" in CliRunner().invoke(app, arguments).stderr
    last = log(tmp_path)[-1]
    assert last["rate"] == 0 and last["seconds"] >= 3.6 and str(labelled) in last["validation"]


def test_a_finished_run_is_left_alone_and_other_runs_are_kept_out(tiny, labelled, tmp_path):
    out = tmp_path / "run"
    run(tiny, labelled, out, "--epochs", 1)
    before = (out / "last.pth").read_bytes()
    assert run(tiny, labelled, out, "--epochs", 1).exit_code == 0
    one_line(run("edge", labelled, out, "--epochs", 2), "last.pth", "other settings or data")
    one_line(run(tiny, write_set(tmp_path / "other", 2), out), "other settings or data")
    with FileLock(out / ".lock"):
        one_line(run(tiny, labelled, out, "--epochs", 2), "another process")
    assert (out / "last.pth").read_bytes() == before


def test_fine_tuning_starts_from_the_bundled_weights(labelled, tmp_path):
    config = tmp_path / "small.toml"
    config.write_text('model = "edge"\n[data]\ncrop = 160\nbatch = 4')
    result = run(config, labelled, tmp_path / "run", "--epochs", 1, "--init", "bundled")
    assert result.exit_code == 0
    assert log(tmp_path / "run")[-1]["validation"][str(labelled)]["iou"]["f"] > 80


def test_bad_input_gets_one_line(tiny, labelled, tmp_path):
    out = tmp_path / "run"
    one_line(run("egde", labelled, out), "egde: not a model")
    one_line(run(tiny, tmp_path / "none", out), "none: no such file or folder")
    one_line(run(tiny, labelled, out, "--init", tmp_path / "no.pth"), "no.pth: no such file")
    one_line(run(tiny, labelled, out, "--init", "bundled"), "another shape")
    one_line(run(tiny, labelled, out, "--device", "cuda:99"), "no GPU")
    broken = write_set(tmp_path / "broken", 2)
    (broken / "images" / "p0.png").write_bytes(b"")
    one_line(run(tiny, broken, out), "p0.png: the file is empty")
    assert run(tiny, labelled, out, "--minutes", 1, "--epochs", 1).exit_code == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "'model' must be one of"),
        ('model = "edge"\n[data]\nbach = 3', "unknown setting 'bach'"),
        ('model = "edge"\n[data]\ncrop = 100', "multiple of 32"),
        ('model = "edge"\n[data]\nbatch = "8"', "batch must be a whole number"),
        ('model = "edge"\n[train]\nrate = nan', "rate must be a number"),
        ('model = "edge"\n[network]\nwidths = [8]', "widths must be 4"),
        ('model = "edge"\ndata = 3', "data must be a table"),
        ('model = "edge"\n[data', "line 2|end of document"),
    ],
)
def test_a_bad_configuration_names_its_fault(tmp_path, text, cause):
    (tmp_path / "c.toml").write_text(text)
    with pytest.raises(InputError, match=rf"c\.toml: .*({cause})"):
        read_config(str(tmp_path / "c.toml"))


def test_a_checkpoint_cannot_run_code(tmp_path):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"format": 1, "config": Marker()}, tmp_path / "zip.pth")
    (tmp_path / "plain.pth").write_bytes(pickle.dumps(Marker(), 2))
    for name in ("zip.pth", "plain.pth"):
        with pytest.raises(InputError, match="not an RPT checkpoint"):
            load_checkpoint(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_a_failed_save_keeps_the_earlier_checkpoint(tmp_path, monkeypatch):
    Checkpoint(Config(), Network(Config())).save(tmp_path / "last.pth")
    before = (tmp_path / "last.pth").read_bytes()

    def disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        Checkpoint(Config(), Network(Config())).save(tmp_path / "last.pth")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@posix
def test_paused_time_does_not_count(monkeypatch):
    now = iter([100.0, 101.0, 500.0, 502.0])
    clock = Clock()
    monkeypatch.setattr(time, "monotonic", lambda: next(now))
    with clock.running():
        clock.tick()
        signal.raise_signal(signal.SIGCONT)
        clock.tick()
    monkeypatch.undo()
    assert clock.seconds == 3


def test_the_rate_rises_holds_and_falls_to_zero():
    rates = [rate_at(p, TrainConfig(rate=1)) for p in (0, 0.01, 0.4, 0.7, 1, 1.1)]
    assert rates == pytest.approx([0.05, 1, 1, 0.5, 0, 0])


@pytest.mark.parametrize("shape", [(32, 288), (96, 48)])
def test_orthogonalising_keeps_the_directions_and_evens_their_sizes(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    u, _, vt = torch.linalg.svd(matrix, full_matrices=False)
    middle = u.T @ orthogonalise(matrix) @ vt.T
    torch.testing.assert_close(middle, middle.diag().diag(), atol=1e-3, rtol=0)
    assert ((middle.diag() > 0.65) & (middle.diag() < 1.25)).all()


def test_tensorboard_reads_the_curves_of_a_resumed_run(tiny, labelled, tmp_path):
    for epochs in (1, 2):
        assert run(tiny, labelled, tmp_path, "--epochs", epochs).exit_code == 0
    curves = EventAccumulator(str(tmp_path)).Reload()
    logged = [(each["step"], pytest.approx(each["losses"]["dice"])) for each in log(tmp_path)]
    assert [(each.step, each.value) for each in curves.Scalars("loss/dice")] == logged
    assert curves.Scalars(f"iou F/{labelled}")[-1].step == logged[-1][0]


def test_a_preview_reports_the_set_and_draws_batches_without_training(tiny, labelled, tmp_path):
    result = run(tiny, labelled, tmp_path, "--preview")
    assert "found text labels" in result.stderr and "37 pictures" in result.stderr
    assert [each.name for each in tmp_path.iterdir()] == ["preview"]
    sheet = np.asarray(Image.open(tmp_path / "preview" / "batch-1.jpg"), int)
    assert sheet.shape == (3 * 96, 3 * 96, 3)
    assert (sheet[..., 1] - sheet[..., 0] > 70).mean() > 0.02  # the words' green cores
