"""Networks, data, training and evaluation for the RPT text detectors."""
