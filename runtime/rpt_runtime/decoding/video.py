"""Video files, through the `video` extra."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from rpt_runtime.decoding.colour import UPRIGHT, Turn, array_to_rgb
from rpt_runtime.decoding.encoded import Encoded
from rpt_runtime.decoding.picture import MAX_FRAME_PIXELS, Picture, check_size
from rpt_runtime.errors import InputError


def read_video(encoded: Encoded, start: int) -> Iterator[Picture]:
    encoded.require("av", "video")
    import av

    name = encoded.name
    # FFmpeg gets an open file, a named demuxer and no protocol, so it can reach nothing else.
    with (
        encoded.blamed(),
        encoded.open() as file,
        av.open(
            file, "r", encoded.kind, container_options={"protocol_whitelist": "none"}
        ) as container,
    ):
        cover = av.stream.Disposition.attached_pic
        streams = [video for video in container.streams.video if not video.disposition & cover]
        if not streams:
            encoded.refuse_if_cut()
            raise InputError(name, "not an image or a video: the file has no video track")
        stream = streams[0]
        decoder = stream.codec_context
        check_size(name, decoder.width, decoder.height, MAX_FRAME_PIXELS)
        decoder.options = {"max_pixels": str(MAX_FRAME_PIXELS)}  # the size can change midway
        decoder.thread_type = "AUTO"
        rate = float(stream.average_rate or stream.guessed_rate or 0) or None
        aspect = float(stream.sample_aspect_ratio or 1)
        converter = av.video.reformatter.VideoReformatter()
        frames = _timed(_whole_frames(encoded, container, stream), container, stream, rate)
        index = -1
        for index, (frame, time) in enumerate(frames):
            if index == 0:
                turn = _display_turn(frame)
            if index >= start:
                width = max(1, round(frame.width * aspect))
                check_size(name, width, frame.height, MAX_FRAME_PIXELS)
                rgb = converter.reformat(frame, width, frame.height, "rgb24").to_ndarray()
                pixels, count = array_to_rgb(rgb, turn), stream.frames or None
                yield Picture.decoded(
                    name, pixels, index=index, count=count, time=time, frame_rate=rate
                )
        if index < 0:
            raise encoded.damaged()


def _whole_frames(encoded: Encoded, container: Any, stream: Any) -> Iterator[Any]:
    """Frames up to the first fault, then an error. FFmpeg would conceal it, or just stop."""
    cut, broken = encoded.is_cut(), False
    held, last_fed = None, None  # a packet waits for the next, as the last of a cut file is partial

    def decode(packet: Any) -> Iterator[Any]:
        for frame in stream.codec_context.decode(packet):
            if frame.is_corrupt:
                raise encoded.damaged()
            yield frame

    for packet in container.demux(stream):
        if not packet.size or (held is None and not packet.is_keyframe):
            continue  # a recording may begin between two key frames
        if held is not None:
            yield from decode(held)
            last_fed = held.dts
        held = packet
        if broken := packet.is_corrupt:
            break
    if not (cut or broken):
        yield from decode(held)
        if held is not None:
            yield from decode(None)
        return
    for frame in decode(None):  # a later frame may have lost the ones that are shown before it
        stamp = _stamp(frame, encoded.kind)
        if None not in (stamp, last_fed) and stamp <= last_fed:
            yield frame
    encoded.refuse_if_cut()
    raise encoded.damaged()


def _stamp(frame: Any, kind: str) -> Any:
    """AVI stores no presentation times, and those that FFmpeg makes up are in decoding order."""
    return frame.dts if kind == "avi" else frame.pts


def _timed(
    frames: Iterator[Any], container: Any, stream: Any, rate: float | None
) -> Iterator[tuple[Any, float]]:
    """Each frame with the seconds that a player shows for it."""
    kind = container.format.name
    origin = None if kind == "avi" else (container.start_time or 0) / 1e6
    time = None
    for frame in frames:
        stamp = _stamp(frame, kind)
        if stamp is None:
            time = 0.0 if time is None else time + 1 / (rate or 25)
        else:
            seconds = stamp * float(stream.time_base)
            origin = seconds if origin is None else origin
            time = seconds - origin
        yield frame, max(0.0, round(time, 6))


def _display_turn(frame: Any) -> Turn:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return UPRIGHT
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()  # x, y -> ax + cy, bx + dy
    return (False, a < 0, d < 0) if abs(a) >= abs(b) else (True, c < 0, b < 0)
