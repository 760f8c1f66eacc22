"""Detection over many inputs: finding them, reading ahead, and keeping the results."""
