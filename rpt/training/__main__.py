"""``rpt-train`` as a module, which is what ``torchrun -m`` starts."""

from rpt.training.cli import app

app(prog_name="rpt-train")
