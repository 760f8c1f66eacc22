"""What this machine has, for the tests that need NVIDIA's hardware or libraries."""

from contextlib import closing
from importlib.util import find_spec

import pytest

from rpt_runtime.backends.cuda import Gpu
from rpt_runtime.errors import NoGpuError


def _lack():
    try:
        with closing(Gpu(0)):
            return None
    except NoGpuError as error:
        return str(error)


LACK = _lack()
REAL_GPU = [pytest.mark.gpu, pytest.mark.skipif(bool(LACK), reason=f"needs a GPU: {LACK}")]
without_gpu = pytest.mark.skipif(not LACK, reason="needs a machine without a GPU")
# TensorRT-RTX is the one that builds without a GPU.
can_build = pytest.mark.skipif(
    not (find_spec("tensorrt_rtx") or (find_spec("tensorrt") and not LACK)),
    reason="needs tensorrt-rtx, or tensorrt and a GPU",
)
