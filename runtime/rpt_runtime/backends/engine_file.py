"""An engine file: TensorRT's plan, after a header with what is needed to use it."""

from __future__ import annotations

import json
import zlib
from dataclasses import dataclass

from rpt_runtime.errors import InputError, blaming
from rpt_runtime.settings import Settings

MAGIC = b"RPT engine\n"


@dataclass(frozen=True)
class EngineFile:
    settings: Settings
    library: str  # the module that built it: tensorrt or tensorrt_rtx
    version: str
    gpu: str | None  # that it was built on
    plan: bytes

    def to_bytes(self) -> bytes:
        header = json.loads(self.settings.to_metadata())
        header |= {"library": self.library, "version": self.version, "gpu": self.gpu}
        header |= {"size": len(self.plan), "crc32": zlib.crc32(self.plan)}
        return MAGIC + json.dumps(header).encode() + b"\n" + self.plan

    @classmethod
    def from_bytes(cls, content: bytes, source: str) -> EngineFile:
        line, _, plan = content.removeprefix(MAGIC).partition(b"\n")
        with blaming(source, "the engine's header is cut off or damaged"):
            header = json.loads(line)
            settings = Settings.from_metadata(line.decode(), source)
            if len(plan) < header["size"]:
                raise InputError(source, "the engine is cut off; copy or export it again")
            if zlib.crc32(plan) != header["crc32"]:
                raise InputError(source, "the engine is damaged; copy or export it again")
            return cls(settings, header["library"], header["version"], header["gpu"], plan)
