"""``python -m rpt_runtime`` is ``rpt-detect``."""

from rpt_runtime.cli import app

app(prog_name="rpt-detect")
