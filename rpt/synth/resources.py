"""Everything that pictures are made from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rpt.synth.backgrounds import read_patches
from rpt.synth.corpus import BUILT_IN_WORDS, Corpus, read_words
from rpt.synth.fonts import Fonts


@dataclass(frozen=True)
class Resources:
    fonts: Fonts
    corpus: Corpus
    patches: Sequence[np.ndarray] = ()

    @classmethod
    def built_in(cls) -> Resources:
        """The same on every machine, and quick to load."""
        return cls(Fonts(), Corpus(BUILT_IN_WORDS))

    @classmethod
    def load(
        cls, fonts: Sequence[Path] = (), words: Path | None = None, backgrounds: Sequence[Path] = ()
    ) -> Resources:
        corpus, patches = Corpus(read_words(words)), read_patches(backgrounds)
        return cls(Fonts.find(fonts), corpus, patches)
