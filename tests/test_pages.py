"""Files with several pages or frames, and cameras."""

import io
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from itertools import islice

import cv2
import numpy as np
import pytest
from PIL import Image, TiffImagePlugin

from rpt_runtime.decoding import encoded, picture, stills, video
from rpt_runtime.errors import InputError
from rpt_runtime.pictures import open_picture, read_pages, read_picture

pytestmark = pytest.mark.filterwarnings("error")

VIDEOS = {
    "mp4": "libx264",
    "mov": "mjpeg",
    "matroska": "libx264",
    "webm": "libvpx",
    "avi": "libx264",
    "flv": "libx264",
    "asf": "wmv2",
    "mpeg": "mpeg2video",
    "mpegts": "libx264",
}


@pytest.fixture(autouse=True)
def silent(capfd):
    yield
    assert capfd.readouterr().err == ""


def numbered(number):
    """The top left shows the number. The rest is noise, which gives every frame some bulk."""
    pixels = np.random.default_rng(number).integers(0, 256, (48, 64, 1), np.uint8).repeat(3, 2)
    pixels[:32, :32] = 10 * number
    return pixels


def numbers(pages):
    return [round(page.pixels()[:16, :16].mean() / 10) for page in pages]


def until_error(source):
    pages = []
    with pytest.raises(InputError) as caught:
        pages.extend(read_pages(source))
    return pages, caught.value.cause


def paged(kind, count=3, **options):
    if kind == "HEIF":
        pytest.importorskip("pillow_heif").register_heif_opener()
        options["enc_params"] = {"preset": "ultrafast"}
    first, *rest = (Image.fromarray(numbered(number)) for number in range(count))
    first.save(file := io.BytesIO(), kind, save_all=True, append_images=rest, **options)
    return file.getvalue()


def pdf(*pages, catalog="", trailer="", objects=()):
    """Each page is the rest of its dictionary. `objects` are numbered from 3."""
    kids = " ".join(f"{3 + len(objects) + at} 0 R" for at in range(len(pages)))
    bodies = [
        f"<</Type/Catalog/Pages 2 0 R{catalog}>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>",
        *objects,
        *(f"<</Type/Page/Parent 2 0 R{page}>>" for page in pages),
    ]
    body = "".join(f"{at} 0 obj\n{text}\nendobj\n" for at, text in enumerate(bodies, 1))
    return f"%PDF-1.7\n{body}trailer\n<</Root 1 0 R{trailer}>>\n%%EOF\n".encode()


def film(path, kind="mp4", ticks=range(20), prepare=None, **options):
    """A tick is 1/25 s."""
    av = pytest.importorskip("av")
    with av.open(str(path), "w", kind, container_options=options) as container:
        codec = VIDEOS[kind]
        tuning = {
            "libx264": {"x264-params": "b-adapt=0:scenecut=0:qp=10"},  # with B-frames
            "libvpx": {"b": "2M"},
            "mpeg2video": {"qmin": "1", "qmax": "1"},  # small frames would share a timestamp
        }
        stream = container.add_stream(codec, 25, tuning.get(codec), width=64, height=48)
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if prepare:
            prepare(stream)
        for number, tick in enumerate(ticks):
            frame = av.VideoFrame.from_ndarray(numbered(number), "rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("kind", ["TIFF", "GIF", "PNG", "WEBP", "AVIF", "HEIF", "PDF"])
def test_every_page_is_read(kind, tmp_path, monkeypatch):
    data = paged(kind, duration=[100, 250, 50], resolution=200)
    monkeypatch.setattr(encoded, "HELD_BYTES", 0)
    (path := tmp_path / "misnamed é.jpg").write_bytes(data)
    times = [None] * 3 if kind in ("TIFF", "HEIF", "PDF") else [0, 0.1, 0.35]
    for source, start in ((data, 0), (path, 1), (path, 2), (data, 3)):
        pages = list(read_pages(source, start=start))
        assert numbers(pages) == [page.index for page in pages] == list(range(start, 3))
        assert [page.time for page in pages] == times[start:]
        assert all((p.count, p.frame_rate, p.width, p.height) == (3, None, 64, 48) for p in pages)
    with pytest.raises(InputError, match=r"Detector\.stream"):
        open_picture(data)


@pytest.mark.parametrize("kind", ["TIFF", "GIF", "PNG", "PDF"])
def test_one_page_is_a_picture(kind):
    data = paged(kind, 1, resolution=200)
    assert read_picture(data).shape == (48, 64, 3)
    assert [len(list(read_pages(data, start=start))) for start in (0, 1)] == [1, 0]


def test_previews_are_not_pages():
    assert numbers([open_picture(paged("MPO"))]) == [0]
    assert numbers(read_pages(paged("PNG", default_image=True))) == [1, 2]
    with TiffImagePlugin.AppendingTiffWriter(file := io.BytesIO()) as writer:
        for number, subfile_type in enumerate([1, 0, 1, 2]):
            Image.fromarray(numbered(number)).save(writer, "TIFF", tiffinfo={254: subfile_type})
            writer.newFrame()
        pages = list(read_pages(file.getvalue()))
    assert (numbers(pages), [(p.index, p.count) for p in pages]) == ([1, 3], [(0, 2), (1, 2)])
    assert numbers([open_picture(paged("HEIF", 1, thumbnails=[32]))]) == [0]


def test_tiff_pages_differ_in_size_and_depth(tmp_path, monkeypatch):
    ramp = np.arange(256, dtype=np.uint8).reshape(8, 32, 1).repeat(3, 2)
    stored = [
        ramp / np.float32(255),
        ramp[:4],
        ramp.astype("u2") * 16,
        ramp.astype("f4"),
        ramp[..., 0],
    ]
    cv2.imwritemulti(str(path := tmp_path / "a.tif"), stored, [cv2.IMWRITE_TIFF_COMPRESSION, 1])
    monkeypatch.setattr(encoded, "HELD_BYTES", 0)
    for page, expected in zip(read_pages(path), [ramp, ramp[:4], ramp, ramp, ramp], strict=True):
        assert np.array_equal(page.pixels(), expected)


@pytest.mark.parametrize("kind", ["TIFF", "GIF", "PNG"])
@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_the_pages_before_a_cut_come_first(kind, compression):
    data = paged(kind, compression=compression)
    pages, cause = until_error(data[: len(data) * 5 // 6])
    assert (numbers(pages), cause) == ([0, 1], "the file ends early")
    with pytest.raises(InputError):
        open_picture(data[: len(data) // 2])


def test_a_gif_cut_between_frames():
    pages, cause = until_error(paged("GIF")[:-1])
    assert (numbers(pages), cause) == ([0, 1, 2], "the file ends early")


@pytest.mark.parametrize("kind", ["WEBP", "AVIF", "PDF"])
def test_formats_that_are_read_whole_or_not_at_all(kind):
    assert until_error(paged(kind)[:-200]) == ([], "the file ends early")


def test_limits_on_pages_and_frames(monkeypatch, tmp_path):
    monkeypatch.setattr(picture, "MAX_PAGES", 2)
    for kind in ("TIFF", "GIF", "PDF"):
        assert until_error(paged(kind)) == ([], "more pages than the stated limit of 2")
    for module, source in ((stills, paged("GIF", 2)), (video, film(tmp_path / "a.mp4"))):
        monkeypatch.setattr(module, "MAX_FRAME_PIXELS", 1000)
        pages, cause = until_error(source)
        assert not pages and cause.startswith("more pixels than the stated limit: 64 x 48")


def test_pdf_sizes():
    letter = "/MediaBox[0 0 612 792]"
    data = pdf(letter, letter + "/Rotate 90", "/MediaBox[0 0 14400 14400]")
    pages, cause = until_error(data)
    assert [page.pixels().shape for page in pages] == [(2200, 1700, 3), (1700, 2200, 3)]
    assert cause.startswith("more pixels than the stated limit: 40000 x 40000")
    assert next(read_pages(data, dpi=72)).width == 612
    with pytest.raises(ValueError, match="dpi"):
        next(read_pages(data, dpi=0))


def test_pdf_annotations_and_form_fields_are_drawn():
    square = "<</Type/Annot/Subtype/Square/Rect[0 0 36 36]/IC[1 0 0]/F 4>>"
    field = "<</Type/Annot/Subtype/Widget/FT/Tx/T(a)/V(WWW)/DA(/Helv 20 Tf 0 g)/Rect[0 40 72 72]>>"
    page = "/MediaBox[0 0 72 72]/Annots[3 0 R 4 0 R]"
    pixels = read_picture(pdf(page, catalog="/AcroForm<</Fields[4 0 R]>>", objects=[square, field]))
    assert pixels.flags.c_contiguous
    assert (pixels[150, 50].tolist(), pixels[150, 150].tolist()) == ([255, 0, 0], [255] * 3)
    assert (pixels[:90].max(axis=2) < 50).sum() > 500


def test_a_pdf_with_a_password():
    lock = f"<</Filter/Standard/V 1/R 2/P -4/O<{'11' * 32}>/U<{'22' * 32}>>>"
    data = pdf("/MediaBox[0 0 9 9]", trailer="/Encrypt 3 0 R/ID[<00><00>]", objects=[lock])
    assert "protected by a password" in until_error(data)[1]


def test_pdfs_in_many_threads():
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda data: numbers(read_pages(data)), [paged("PDF")] * 16)
    assert list(found) == [[0, 1, 2]] * 16


@pytest.mark.parametrize("kind", VIDEOS)
def test_video(kind, tmp_path, monkeypatch):
    path = film(tmp_path / "映画%d.dat", kind)
    monkeypatch.setattr(encoded, "HELD_BYTES", 0)
    for source, start in ((path, 0), (path.read_bytes(), 13)):
        frames = list(read_pages(source, start=start))
        assert numbers(frames) == [frame.index for frame in frames] == list(range(start, 20))
        assert [frame.time for frame in frames] == pytest.approx(np.arange(start, 20) / 25)
        assert (frames[0].frame_rate, frames[0].pixels().shape) == (25, (48, 64, 3))
        assert frames[0].count in (20, None)
    with pytest.raises(InputError, match=r"Detector\.stream"):
        open_picture(path)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {"movflags": "faststart"} if kind in ("mp4", "mov") else {}) for kind in VIDEOS),
        ("mp4", {"movflags": "frag_keyframe+empty_moov"}),
        ("webm", {"live": "1"}),
    ],
)
def test_a_cut_video_is_an_error_after_its_good_frames(kind, options, tmp_path):
    data = film(tmp_path / "a", kind, **options).read_bytes()
    whole = list(read_pages(data))
    for share in (0.5, 0.63, 0.8):
        frames, cause = until_error(data[: int(len(data) * share) | 1])
        assert cause == "the file ends early"
        assert 3 <= len(frames) < len(whole) == 20
        for frame, expected in zip(frames, whole, strict=False):
            assert np.array_equal(frame.pixels(), expected.pixels())


def test_a_video_cut_before_its_index(tmp_path):
    assert until_error(film(tmp_path / "a").read_bytes()[:9000]) == ([], "the file ends early")


@pytest.mark.parametrize("kind", ["mp4", "matroska"])
def test_a_variable_frame_rate(kind, tmp_path):
    frames = read_pages(film(tmp_path / "a", kind, ticks=[0, 1, 5, 6, 50]))
    assert [frame.time for frame in frames] == [0, 0.04, 0.2, 0.24, 2]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_video_rotation(quarters, mirrored, tmp_path):
    def turn(stream):
        stream.set_display_rotation(90 * quarters, hflip=mirrored)  # anticlockwise, then mirrored

    (frame,) = read_pages(film(tmp_path / "a", ticks=[0], prepare=turn))
    expected = np.rot90(numbered(0), quarters)[:, :: -1 if mirrored else 1]
    assert (frame.height, frame.width) == expected.shape[:2]
    assert np.abs(frame.pixels() - expected.astype(int)).mean() < 3


def test_video_pixels_that_are_not_square(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    (frame,) = read_pages(film(tmp_path / "a", ticks=[0], prepare=widen))
    assert frame.pixels().shape == (48, 96, 3)


def test_nothing_but_the_given_file_is_opened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    film(tmp_path / "a.ts", "mpegts")
    lists = {
        "list.m3u8": "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.ts\n#EXT-X-ENDLIST\n",
        "list.mp4": "ffconcat version 1.0\nfile a.ts\n",
    }
    for name, text in lists.items():
        (tmp_path / name).write_text(text)
        assert until_error(name) == ([], encoded.NOT_AN_IMAGE)
    assert until_error("concat:a.ts|a.ts") == ([], "no such file or directory")
    assert until_error((tmp_path / "a.ts").as_uri())[1].endswith("a URL is never fetched")


def test_a_missing_extra_gives_its_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    assert until_error(b"\0\0\0\x10ftypisom\0\0\0\0")[1].endswith("pip install '.[video]'")


class StandInCamera:
    """Number 0 gives three blue frames and is then unplugged. There is no other."""

    released = 0

    def __init__(self, number):
        self.frames = [np.full((4, 6, 3), (255, 0, 0), np.uint8)] * 3 if number == 0 else []

    def isOpened(self):
        return bool(self.frames)

    def set(self, key, value):
        return True

    def get(self, key):
        return 30.0

    def read(self):
        return (True, self.frames.pop()) if self.frames else (False, None)

    def release(self):
        StandInCamera.released += 1


def test_camera(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", StandInCamera)
    monkeypatch.setattr(StandInCamera, "released", 0)
    frames, cause = until_error(0)
    assert cause == "the camera stopped delivering frames"
    assert [(f.source, f.index, f.count, f.frame_rate) for f in frames] == [
        ("camera:0", index, None, 30) for index in range(3)
    ]
    assert 0 == frames[0].time <= frames[1].time <= frames[2].time
    assert frames[0].pixels()[0, 0].tolist() == [0, 0, 255]
    assert [frame.index for frame in islice(read_pages(0, start=7), 2)] == [7, 8]
    assert until_error(1) == ([], "no such camera, or it is in use")
    assert StandInCamera.released == 3
