"""PDF pages, rendered by PDFium."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from rpt_runtime.decoding.encoded import Encoded
from rpt_runtime.decoding.picture import Picture, Pixels, check_count, check_size
from rpt_runtime.errors import InputError

# PDFium is not thread-safe, even across documents. The lock is re-entrant because the garbage
# collector may close an abandoned document while its thread renders another.
_lock = threading.RLock()


def read_pdf(encoded: Encoded, start: int, dpi: float) -> Iterator[Picture]:
    with encoded.blamed():
        encoded.refuse_if_cut()  # PDFium would repair it, and leave out whatever is missing
        with _lock:
            document = _open(encoded)
        try:
            with _lock:
                count = len(document)
            check_count(encoded.name, count)
            for index in range(start, count):
                pixels = _render(encoded.name, document, index, dpi)
                yield Picture.decoded(encoded.name, pixels, index=index, count=count)
                del pixels  # or two huge pages would be held at once
        finally:
            with _lock:
                document.close()


def _open(encoded: Encoded) -> Any:
    import pypdfium2  # type: ignore[import-untyped,unused-ignore]

    try:
        document = pypdfium2.PdfDocument(encoded.content)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            cause = "the PDF is protected by a password; save a copy without one"
            raise InputError(encoded.name, cause) from error
        raise
    # XFA forms would only log a warning: PDFium's wheels are built without them.
    if document.get_formtype() != pypdfium2.raw.FORMTYPE_XFA_FULL:
        document.init_forms()
    return document


def _render(name: str, document: Any, index: int, dpi: float) -> Pixels:
    scale = dpi / 72 * (1 - 1e-7)  # sizes are rounded up, so 2200.0000001 would become 2201
    with _lock:
        width, height = (math.ceil(side * scale) for side in document.get_page_size(index))
        check_size(name, width, height)
        with (
            closing(document[index]) as page,
            closing(page.render(scale, rev_byteorder=True)) as bitmap,
        ):
            return bitmap.to_numpy()  # the buffer is Python's, so it outlives the bitmap
