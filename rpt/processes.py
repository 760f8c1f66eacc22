"""How worker processes start."""

import multiprocessing
import sys

# Forked workers share the pictures in memory. Python's default gives each a copy of them all.
WORKERS = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
