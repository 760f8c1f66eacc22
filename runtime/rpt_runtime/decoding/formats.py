"""Telling a file's format from its first bytes, and whether all of the file is there."""

from __future__ import annotations

import os
import re
from typing import BinaryIO

HEAD_BYTES = 1024
# Pictures go by Pillow's names, videos by those of FFmpeg's demuxers. The first match wins.
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "WEBP": rb"RIFF....WEBP",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "AVIF": rb"....ftyp(m[is]f1(....){1,8}?)?avi[fs]",
    "HEIC": rb"....ftyp(he[iv][cxms]|m[is]f1)",
    "mov": rb"....ftyp(?!crx )|\0...(moov|mdat|wide|free|skip)",  # crx is a Canon raw photo
    "matroska": rb"\x1a\x45\xdf\xa3",
    "avi": rb"RIFF....AVI ",
    "flv": rb"FLV\x01",
    "asf": rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",
    "mpeg": rb"\0\0\x01\xba",
    "mpegts": rb"(G.{187}){5}|(....G.{187}){5}",
    "PDF": rb".*?%PDF-\d",
}
_PATTERNS = {kind: re.compile(pattern, re.DOTALL) for kind, pattern in _SIGNATURES.items()}
VIDEO_KINDS = frozenset({"mov", "matroska", "avi", "flv", "asf", "mpeg", "mpegts"})


def identify(head: bytes) -> str | None:
    return next((kind for kind, pattern in _PATTERNS.items() if pattern.match(head)), None)


def is_cut(kind: str, file: BinaryIO) -> bool:
    """Whether the file stops before the end that its own structure announces.

    Bytes may follow a whole JPEG or PNG, so for those this only explains a failure.
    """
    size = file.seek(0, os.SEEK_END)
    head, tail = _read(file, 0, 1 << 16), _read(file, max(0, size - (1 << 17)), 1 << 17)
    match kind:
        case "JPEG":
            return not tail.endswith(b"\xff\xd9")
        case "PNG":
            return tail[-8:-4] != b"IEND"
        case "GIF":
            return not gif_frames(file)[1]
        case "BMP":
            return int.from_bytes(head[2:6], "little") > size
        case "PDF":
            _, mark, rest = tail.rpartition(b"%%EOF")
            return not mark or b" obj" in rest
        case "WEBP" | "avi":
            end = 0
            while (chunk := _read(file, end, 8)).startswith(b"RIFF"):  # a long AVI has several
                end += 8 + int.from_bytes(chunk[4:], "little")
            return end > size
        case "AVIF" | "HEIC" | "mov":
            return _boxes_end(file) > size
        case "matroska":
            return _elements_end(file) > size
        case "flv":  # every tag is followed by its own length
            length = int.from_bytes(tail[-4:], "big")
            tag = _read(file, max(0, size - 4 - length), 4)
            return int.from_bytes(tag[1:], "big") + 11 != length
        case "asf":  # the File Properties object holds the size
            found = re.search(rb"\xa1\xdc\xab\x8c\x47\xa9\xcf\x11.{32}(.{8})", head, re.DOTALL)
            return not found or int.from_bytes(found[1], "little") > size
        case "mpeg":  # the last packet reaches the end, but for an end code or padding
            tail = tail.removesuffix(b"\0\0\x01\xb9")
            packets = re.finditer(rb"\0\0\x01[\xbd-\xef](..)", tail, re.DOTALL)
            ends = {packet.end() + int.from_bytes(packet[1], "big") for packet in packets}
            return ends.isdisjoint(range(len(tail.rstrip(b"\0")), len(tail) + 1))
        case "mpegts":
            return size % (188 if head[:940:188] == b"GGGGG" else 192) != 0
    return False


def gif_frames(file: BinaryIO) -> tuple[int, bool]:
    """The number of whole frames, and whether the trailer follows. Pillow stops at either end."""

    def skip_palette(flags: bytes) -> None:
        if flags and flags[0] & 0x80:
            file.seek(6 << (flags[0] & 7), os.SEEK_CUR)

    skip_palette(_read(file, 10, 3))
    count = 0
    while (block := file.read(1)) not in (b"", b";"):
        if block == b",":
            skip_palette(file.read(9)[8:])
        elif block != b"!":
            continue
        file.read(1)
        while (length := file.read(1)) not in (b"", b"\0"):
            file.seek(length[0], os.SEEK_CUR)
        count += block == b"," and length == b"\0"
    return count, block == b";"


def png_exif(file: BinaryIO) -> bytes:
    """The eXIf chunk. Where it follows the pixels, Pillow decodes them all to get there."""
    at = 8
    while (chunk := _read(file, at, 8))[4:].isalpha() and chunk[4:] != b"IEND":
        length = int.from_bytes(chunk[:4], "big")
        if chunk[4:] == b"eXIf":
            return file.read(min(length, 1 << 20))
        at += 12 + length
    return b""


def _read(file: BinaryIO, at: int, length: int) -> bytes:
    file.seek(at)
    return file.read(length)


def _boxes_end(file: BinaryIO) -> int:
    """Where the last ISO media box that matters ends. Phones append data of their own."""
    size, at, end = file.seek(0, os.SEEK_END), 0, 0
    while at < size:
        box = _read(file, at, 16)
        length = int.from_bytes(box[:4], "big")
        if length == 1:
            length = int.from_bytes(box[8:], "big")
        if length < 8:
            break
        at += length
        if box[4:8] in (b"ftyp", b"meta", b"moov", b"moof", b"mdat"):
            end = at
    return end


def _elements_end(file: BinaryIO) -> int:
    """Where the Matroska segment ends. A live recording states only the sizes of its parts."""
    size, at = file.seek(0, os.SEEK_END), 0
    while at < size:
        element = _read(file, at, 18).ljust(18, b"\x80")
        id_bytes = 9 - element[0].bit_length()
        size_bytes = 9 - element[id_bytes].bit_length()
        unknown = (1 << 7 * size_bytes) - 1
        length = int.from_bytes(element[id_bytes : id_bytes + size_bytes], "big") & unknown
        at += id_bytes + size_bytes
        if length != unknown:
            at += length
            if element.startswith(b"\x18\x53\x80\x67"):
                break
    return at
