"""``rpt-detect --cluster``, on a Ray instance of this test's own, on loopback."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest
from drawn import page
from PIL import Image

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds Ray's workers in /proc")

DETECT = [sys.executable, "-m", "rpt_runtime", "in", "pipe", "last.png", "--level", "line"]


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


@pytest.fixture
def cluster():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # Not in tmp_path, because the paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home:
        # Without this file, Ray asks the clouds' metadata services where it is running.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        environment = os.environ | {
            "HOME": home,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, it means loopback only
        }
        options = f"--head --block --port={port} --node-ip-address=127.0.0.1 --num-cpus=2"
        options += f" --include-dashboard=false --temp-dir={home} --object-store-memory={2**27}"
        with Path(home, "log").open("w") as log:
            head = subprocess.Popen(
                [sys.executable, "-m", "ray.scripts.scripts", "start", *options.split()],
                env=environment | {"PYTHONUNBUFFERED": "1"},
                stdout=log,
                start_new_session=True,
            )
        try:
            wait_for(lambda: "runtime started" in Path(log.name).read_text() or head.poll())
            yield f"127.0.0.1:{port}", environment
        finally:
            os.killpg(head.pid, signal.SIGKILL)
            head.wait()


def writing_end():
    """Fails unless a process is reading the pipe."""
    descriptor = os.open("pipe", os.O_WRONLY | os.O_NONBLOCK)
    os.set_blocking(descriptor, True)
    return os.fdopen(descriptor, "wb")


def open_pipe():
    """Return its writing end, once a process is waiting to read it."""

    def attempt():
        with suppress(OSError):
            return writing_end()

    return wait_for(attempt)


def reader_of_the_pipe():
    for link in Path("/proc").glob("[0-9]*/fd/*"):
        with suppress(OSError):  # it was closed meanwhile
            if link.readlink() == Path("pipe").resolve() and int(link.parts[2]) != os.getpid():
                return int(link.parts[2])


def test_a_killed_worker_changes_no_record(cluster, tmp_path, monkeypatch):
    address, environment = cluster
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    pictures = [Image.fromarray(page(300, 120, 20, seed)[0]) for seed in range(20)]
    for number, picture in enumerate(pictures):
        picture.save(f"in/{number:02}.png")
    pictures[0].save("in/09 pages.pdf", save_all=True, append_images=[pictures[1].copy()] * 2)
    pictures[1].save("last.png")
    Path("in/15 broken \udcff.jpg").write_bytes(b"no picture")
    os.mkfifo("pipe")  # holds a worker in the middle of its task

    def run(*more, kill=False):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        job = subprocess.Popen([*DETECT, *more], env=environment, **streams)
        try:
            if kill:
                with open_pipe():
                    worker = wait_for(reader_of_the_pipe)
                    assert worker != job.pid
                    os.kill(worker, signal.SIGKILL)

            def fed_to_the_end():
                # A dying worker may swallow a copy, so each later reader gets another.
                with suppress(OSError), writing_end() as pipe:
                    pipe.write(Path("in/02.png").read_bytes())
                with suppress(subprocess.TimeoutExpired):
                    return job.communicate(timeout=2)

            return *wait_for(fed_to_the_end), job.returncode
        finally:
            job.kill()

    records, messages, status = run("--threads", "1")
    assert records.count(b"\n") == 26 and status == 1
    spread = run("--cluster", address, kill=True)
    assert spread[0] == records and messages in spread[1] and spread[2] == 1
