"""Cameras, through OpenCV."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterator

import cv2

from rpt_runtime.decoding.colour import array_to_rgb
from rpt_runtime.decoding.picture import MAX_FRAME_PIXELS, Picture, check_size
from rpt_runtime.decoding.strict import Strict
from rpt_runtime.errors import InputError


def read_camera(number: int, start: int) -> Iterator[Picture]:
    """Frames without end, numbered from `start` and timed from the first."""
    name = f"camera:{number}"
    if not 0 <= number < 100:  # OpenCV reads the hundreds as the name of a driver
        raise InputError(name, "a camera's number is from 0 to 99")
    with Strict(name):
        camera = cv2.VideoCapture(number)
    try:
        if not camera.isOpened():
            raise InputError(name, "no such camera, or it is in use")
        camera.set(cv2.CAP_PROP_BUFFERSIZE, 1)  # a slow consumer gets fresh frames, not a backlog
        rate = max(0.0, camera.get(cv2.CAP_PROP_FPS)) or None
        for index in itertools.count(start):
            delivered, bgr = camera.read()
            now = time.monotonic()
            if not delivered:
                raise InputError(name, "the camera stopped delivering frames")
            if index == start:
                began = now
            check_size(name, bgr.shape[1], bgr.shape[0], MAX_FRAME_PIXELS)
            pixels = array_to_rgb(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB))
            yield Picture.decoded(
                name, pixels, index=index, count=None, time=now - began, frame_rate=rate
            )
    finally:
        camera.release()
