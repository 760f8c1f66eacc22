"""Each preset with all its mechanisms, but small enough to train in seconds."""

from rpt.config import config_from

_RPT = {"clip": "tiny", "decoder_width": 16, "decoder_layers": 1, "decoder_heads": 2}
NETWORKS = {
    "rpt": _RPT,
    "rpt-paper": _RPT | {"grid": 4},
    "dptnet-tiny": {"width": 16, "depths": [1, 1, 1, 1]},
    "dptnet-normal": {"depths": [1, 1, 1, 1]},
    "db-r18": {"pretrained": False},
    "db-r50": {"pretrained": False},
}


def small(model, network=(), train=()):
    return config_from(
        {
            "model": model,
            "network": NETWORKS[model] | {"neck_width": 32} | dict(network),
            "data": {"crop": 64, "batch": 4, "min_scale": 1, "max_scale": 1, "max_turn": 0},
            "train": dict(train),
            "detect": {"short_side": 0},
        }
    )
