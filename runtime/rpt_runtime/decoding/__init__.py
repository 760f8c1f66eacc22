"""The readers behind `rpt_runtime.pictures`, which is their public face."""
