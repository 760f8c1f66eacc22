"""Single pictures: formats, orientation, alpha, depth, faults and limits."""

import io
import os
import struct
import subprocess
import sys
import tracemalloc
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image, ImageFile, ImageOps

from rpt_runtime.decoding import colour, encoded
from rpt_runtime.errors import InputError
from rpt_runtime.pictures import open_picture, read_picture

pytestmark = pytest.mark.filterwarnings("error")

# Six flat blocks: no turn or swap of channels maps it to itself, and lossy formats keep it well.
BLOCKS = [[(0, 0, 0), (200, 40, 40), (40, 200, 40)], [(40, 40, 200), (128,) * 3, (255,) * 3]]
RGB = np.array(BLOCKS, np.uint8).repeat(32, 0).repeat(32, 1)
GREY = np.arange(256, dtype=np.uint8).reshape(8, 32)
RAMP = np.dstack([GREY, GREY[::-1], GREY[:, ::-1]])
NOISE = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)
LOSSY = {"JPEG": 3, "WEBP": 3, "AVIF": 3, "HEIF": 3}
FORMATS = ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF"]


@pytest.fixture(autouse=True)
def silent(capfd):
    yield
    assert capfd.readouterr().err == ""


def encode(image, kind="PNG", **options):
    if kind == "HEIF":
        pytest.importorskip("pillow_heif").register_heif_opener()
        options["enc_params"] = {"preset": "ultrafast"}
    file = io.BytesIO()
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(file, kind, **options)
    return file.getvalue()


def encode_deep(samples, suffix, *options):
    """With OpenCV, since Pillow writes no colour of more than 8 bits."""
    if samples.ndim == 3:
        samples = samples[..., [2, 1, 0, 3][: samples.shape[2]]]
    return cv2.imencode(suffix, samples, options)[1].tobytes()


def png(width, height, bits, colour_type, rows=b"", last=()):
    header = struct.pack(">IIBBBBB", width, height, bits, colour_type, 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows, 1), *last, b"IEND"]
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def tiff(samples, photometric, extra=()):
    """Uncompressed, with any tags."""
    height, width, channels = np.atleast_3d(samples).shape
    tags = {256: width, 257: height, 258: 8 * samples.itemsize, 262: photometric, 273: 8}
    tags |= {
        277: channels,
        279: samples.nbytes,
        339: " uif".index(samples.dtype.kind),
        **dict(extra),
    }
    entries = [struct.pack("<HHII", tag, 4, 1, value) for tag, value in sorted(tags.items())]
    head = b"II*\0" + struct.pack("<I", 8 + samples.nbytes) + samples.tobytes()
    return head + struct.pack("<H", len(entries)) + b"".join(entries) + bytes(4)


def orientation(value):
    exif = Image.Exif()
    exif[0x0112] = value
    return exif.tobytes()


def shown(pixels, value):
    image = Image.fromarray(pixels)
    image.info["exif"] = orientation(value)
    return np.asarray(ImageOps.exif_transpose(image))


def assert_pixels(found, expected, mean_error=0):
    expected = np.broadcast_to(np.atleast_3d(expected), (*expected.shape[:2], 3))
    assert (found.dtype, found.shape, found.flags.c_contiguous) == (np.uint8, expected.shape, True)
    assert np.abs(found.astype(int) - expected).mean() <= mean_error


def cause_of(source):
    with pytest.raises(InputError) as caught:
        read_picture(source)
    return caught.value.cause


@pytest.mark.parametrize("kind", FORMATS)
def test_every_source_of_every_format_agrees(kind, tmp_path, monkeypatch):
    data = encode(RGB, kind)
    path = tmp_path / "写真 [1]%d ü.txt"
    path.write_bytes(data)
    pixels = read_picture(path)
    assert_pixels(pixels, RGB, LOSSY.get(kind, 0))
    image = Image.open(io.BytesIO(data))
    for source in (str(path), data, bytearray(data), memoryview(data), io.BytesIO(data), image):
        assert_pixels(read_picture(source), pixels)
    monkeypatch.setattr(encoded, "HELD_BYTES", 0)  # as for a file too large to hold
    assert_pixels(read_picture(path), pixels)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_unicode_and_a_pipe(tmp_path):
    path = tmp_path / os.fsdecode(b"\xff\xfe.png")
    path.write_bytes(encode(RGB))
    assert open_picture(path).source == str(path)
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        pool.submit(pipe.write_bytes, path.read_bytes())
        assert_pixels(read_picture(pipe), RGB)


@pytest.mark.parametrize("value", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_orientation_is_applied_once(kind, value, monkeypatch):
    data, expected = encode(RGB, kind, exif=orientation(value)), shown(RGB, value)
    picture = open_picture(data)
    assert (picture.height, picture.width) == expected.shape[:2]
    assert_pixels(picture.pixels(), expected, LOSSY.get(kind, 0))
    monkeypatch.setattr(colour, "STRIP_PIXELS", 1000)
    image = Image.open(io.BytesIO(data))
    for _ in range(2):
        assert_pixels(read_picture(image), picture.pixels())


@pytest.mark.parametrize("value", range(1, 9))
@pytest.mark.parametrize("samples", [RAMP.astype("u2") * 16, RAMP.astype("f4") / 255])
def test_orientation_of_deep_colour(samples, value):
    assert_pixels(read_picture(tiff(samples, 2, {274: value})), shown(RAMP, value))


def test_unusual_orientation_records():
    rows = b"".join(b"\0" + row.tobytes() for row in GREY)
    after_the_pixels = png(32, 8, 8, 0, rows, [b"eXIf" + orientation(6)[6:]])
    assert_pixels(read_picture(after_the_pixels), shown(GREY, 6))
    for exif in (orientation(0), orientation(9), orientation(6)[:-9], b"Exif\0\0nonsense"):
        assert_pixels(read_picture(encode(RGB, "JPEG", exif=exif)), RGB, 3)


def test_the_callers_image_is_left_alone():
    image = Image.open(io.BytesIO(encode(RGB, "JPEG", exif=orientation(6))))
    picture = open_picture(image)
    assert (image.size, image.getexif()[0x0112]) == ((96, 64), 6)
    image.close()
    assert_pixels(picture.pixels(0.1), shown(RGB, 6), 3)


@pytest.mark.parametrize(
    ("inks", "background"), [([0], 255), ([255], 0), ([0, 255], 128), ([128], 255), ([], 255)]
)
@pytest.mark.parametrize("strip", [10, 1000])
def test_alpha_is_flattened_on_what_contrasts(inks, background, strip, monkeypatch):
    monkeypatch.setattr(colour, "STRIP_PIXELS", strip)
    grey, alpha = np.full((4, 8), 7, np.uint8), np.zeros((4, 8), np.uint8)
    for row, ink in enumerate(inks):
        grey[row], alpha[row] = ink, 255
    rgba = np.dstack([grey, grey, grey, alpha])
    deep = rgba.astype(np.uint16) * 257
    palette = Image.fromarray(grey).convert("P")
    for source in (
        *(rgba, deep, rgba / 255, encode(rgba), encode(rgba, "TIFF"), encode_deep(deep, ".png")),
        encode(rgba, "WEBP", lossless=True),
        encode(np.dstack([grey, alpha])),
        Image.fromarray(rgba).convert("RGBa"),
        encode(palette, transparency=7),
        encode(palette, "GIF", transparency=7, optimize=False),
        encode(grey, transparency=7),
        encode(deep[..., 0], transparency=7 * 257),
    ):
        assert_pixels(read_picture(source), np.where(alpha, grey, background))


@pytest.mark.parametrize(("ink", "expected"), [(0, 255 - GREY), (255, GREY)])
def test_partial_alpha_blends(ink, expected):
    assert_pixels(read_picture(np.dstack([np.full_like(RAMP, ink), GREY])), expected)


@pytest.mark.parametrize(
    ("mode", "kind", "error"),
    [("CMYK", "JPEG", 3), ("CMYK", "TIFF", 0), ("YCbCr", "TIFF", 1), ("LAB", "TIFF", 2)],
)
def test_colour_spaces(mode, kind, error):
    data = encode(Image.fromarray(RGB).convert(mode), kind, compression="tiff_lzw")
    assert_pixels(read_picture(data), RGB, error)


def test_one_bit():
    bits = GREY % 3 == 0
    for source in (bits, encode(bits), encode(bits, "TIFF", compression="group4")):
        assert_pixels(read_picture(source), bits * 255)


DEPTHS = {
    "16 bits": lambda v: v.astype("u2") * 257,
    "16 bits, shifted": lambda v: v.astype("u2") << 8,
    "12 bits in 16": lambda v: np.rint(v * (4095 / 255)).astype("u2"),
    "8 bits in 16": lambda v: v.astype("u2"),
    "narrow": lambda v: v.astype("u2") * 2 + 30001,
    "32 bits": lambda v: v.astype("u4") * 0x01010101,
    "signed": lambda v: v.astype("i4") * 1000 - 99000,
    "float to 1": lambda v: v.astype("f4") / 255,
    "float to 255": lambda v: v.astype("f8"),
    "float about 0": lambda v: v.astype("f4") / 50 - 2,
}


@pytest.mark.parametrize("pixels", [GREY, RAMP], ids=["grey", "colour"])
@pytest.mark.parametrize("depth", DEPTHS)
def test_depths(depth, pixels):
    samples = DEPTHS[depth](pixels)
    sources = [tiff(samples, 1 if pixels is GREY else 2)]
    if samples.dtype == np.uint16:
        sources += encode_deep(samples, ".png"), encode_deep(samples, ".tif"), samples.astype(">u2")
    if samples.dtype.kind == "f" or samples.dtype == np.uint16:
        sources.append(samples)
    for source in sources:
        assert_pixels(read_picture(source), pixels)


@pytest.mark.parametrize("pixels", [GREY // 8 + 3, RAMP // 8 + 100, GREY * 0 + 90])
def test_a_deep_copy_of_a_dull_picture_is_not_stretched(pixels):
    deep = pixels.astype(np.uint16) * 257
    for source in (deep, encode_deep(deep, ".png"), encode_deep(deep, ".tif"), pixels / 255):
        assert_pixels(read_picture(source), pixels)


def test_unusual_deep_files():
    samples = GREY.astype("u2") * 16
    with_alpha = np.dstack([samples, samples * 0 + 65535]).astype(">u2")
    rows = b"".join(b"\0" + row.tobytes() for row in with_alpha)
    assert_pixels(read_picture(png(32, 8, 16, 4, rows)), GREY)
    assert_pixels(read_picture(tiff(samples, photometric=0)), 255 - GREY)
    a, b = samples[:, ::2], samples[:, 1::2]
    packed = np.dstack([a >> 4, a << 4 | b >> 8, b]).astype(np.uint8).reshape(8, -1)
    assert_pixels(read_picture(tiff(packed, 1, {256: 32, 258: 12})), GREY)


def test_samples_that_are_not_finite():
    samples = np.array([[np.nan, -np.inf, np.inf, 0, 0.2, 1]], np.float32)
    for source in (samples, encode(samples, "TIFF")):
        assert_pixels(read_picture(source), np.array([[0, 0, 255, 0, 51, 255]]))
    assert_pixels(read_picture(np.full((2, 2), np.nan)), np.zeros((2, 2)))


def test_array_layouts():
    for array in (GREY, GREY[..., None], GREY.T, RGB[::-2, ::3, ::-1], np.asfortranarray(RGB)):
        assert_pixels(read_picture(array), array)
    for array in (GREY[:1, :1], GREY[:3, :1], RAMP[:1, :4]):
        assert_pixels(read_picture(array), array)
    assert np.shares_memory(read_picture(RGB), RGB)


@pytest.mark.parametrize(
    "array",
    [RGB[None], RGB[0, 0], RGB[..., :2], RGB[:0], RGB.transpose(2, 0, 1), RGB.astype(np.int64)],
)
def test_a_wrong_array_is_told_what_is_expected(array):
    cause = cause_of(array)
    assert cause.startswith("expected shape [H, W] or [H, W, 1|3|4]")
    assert cause.endswith(f"got {list(array.shape)} of {array.dtype}")


@pytest.mark.parametrize(
    ("size", "scale", "decoded"),
    [
        ((320, 160), 0.1, (40, 20)),
        ((320, 160), 0.25, (80, 40)),
        ((320, 160), 0.26, (160, 80)),
        ((320, 160), 0.51, (320, 160)),
        ((321, 161), 0.125, (41, 21)),
        ((321, 161), 0.5, (321, 161)),
        ((3, 1), 0.1, (3, 1)),
    ],
)
def test_a_reduced_jpeg_covers_exactly_the_whole_picture(size, scale, decoded):
    def waves(width, height):
        y, x = np.mgrid[:height, :width] + 0.5
        return np.rint(128 + 60 * np.sin(20 * x / width) + 60 * np.sin(10 * y / height))

    data = encode(waves(*size).astype(np.uint8), "JPEG", quality=95, exif=orientation(6))
    picture = open_picture(data)
    assert_pixels(picture.pixels(scale), np.rot90(waves(*decoded), -1), 1.5)
    assert picture.pixels(scale) is picture.pixels(scale / 2)
    assert picture.pixels(2).shape == (*size, 3)
    assert picture.pixels(scale) is picture.pixels()


def test_threads_share_pictures_and_restore_the_settings():
    before = Image.MAX_IMAGE_PIXELS, list(warnings.filters)
    pictures = [open_picture(encode(RGB + n, kind)) for n in range(8) for kind in ("PNG", "TIFF")]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda at: pictures[at // 4].pixels(), range(64)))
    for at, pixels in enumerate(found):
        assert_pixels(pixels, RGB + at // 8)
    assert before == (Image.MAX_IMAGE_PIXELS, warnings.filters)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_cut_file_is_never_half_a_picture(kind, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    data = encode(NOISE, kind, compression="tiff_lzw")
    for length in (20, 100, len(data) // 2, len(data) - 50):
        assert cause_of(data[:length]) == "the file ends early"
    assert ImageFile.LOAD_TRUNCATED_IMAGES


def test_a_still_is_decoded_late():
    data = encode(NOISE, "JPEG")[:-500]
    picture = open_picture(data)
    assert (picture.source, picture.width, picture.count, picture.time) == ("<bytes>", 96, 1, None)
    for _ in range(2):
        with pytest.raises(InputError, match="the file ends early"):
            picture.pixels()
    assert cause_of(Image.open(io.BytesIO(data))) == "the file ends early"


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "WEBP"])
def test_a_damaged_file(kind):
    data = bytearray(encode(NOISE, kind, compression="tiff_adobe_deflate", lossless=True))
    data[30:300] = b"\xff" * 270
    assert cause_of(data).startswith(f"a damaged {kind} file")


def test_what_is_not_a_picture(tmp_path):
    assert cause_of(b"") == "the file is empty"
    for data in (b"<html>Not found</html>", b"BMW is a make of car", encode(RGB, "EPS")):
        assert cause_of(data).startswith("not an image")
    assert cause_of(tmp_path / "missing.jpg") == cause_of("") == "no such file or directory"
    assert cause_of(tmp_path) == "a folder, not a file"
    assert cause_of("a\0b") == "not a valid file name"
    assert "binary mode" in cause_of(io.StringIO("text"))
    assert cause_of([1, 2]).startswith("expected a path")


@pytest.mark.parametrize("size", [(50_000, 50_000), (25_000, 24_001), (1_000_001, 1)])
def test_too_large_is_refused_from_the_header(size):
    for data in (png(*size, 8, 0), tiff(GREY, 1, {256: size[0], 257: size[1]})):
        with pytest.raises(InputError, match=r": more pixels than the stated limit.*600,000,000"):
            open_picture(data)


def test_pillows_own_limit_neither_applies_nor_changes(monkeypatch):
    files = [encode(RGB, kind) for kind in FORMATS[:-1]]
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    monkeypatch.setattr(colour, "STRIP_PIXELS", 1000)
    assert open_picture(png(25_000, 24_000, 8, 2)).width == 25_000
    for data in files:
        assert_pixels(read_picture(data), RGB, 3)
    assert Image.MAX_IMAGE_PIXELS == 10


def test_conversion_makes_no_second_copy(monkeypatch):
    monkeypatch.setattr(colour, "STRIP_PIXELS", 20_000)
    image = Image.new("RGB", (1000, 1000))
    image.info["exif"] = orientation(6)
    tracemalloc.start()
    pixels = read_picture(image)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * pixels.nbytes


def test_a_missing_extra_gives_its_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    assert cause_of(b"\0\0\0\x10ftypheic\0\0\0\0").endswith("pip install '.[heic]'")


def test_the_import_is_light():
    code = "import sys, rpt_runtime.pictures; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"av", "pypdfium2", "pillow_heif", "torch"} & set(modules)
