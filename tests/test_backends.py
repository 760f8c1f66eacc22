"""How a backend spends its compiling and its cores."""

import numpy as np

from rpt_runtime.backends.per_shape import PerShape


def made_for(shapes, after=5, kept=2):
    per_shape, made = PerShape(after, kept), []
    for shape in shapes:
        per_shape.get((shape,), lambda shape: made.append(*shape))
    return made


def test_a_shape_that_keeps_coming_is_made_once():
    assert made_for([1] * 4) == []
    assert made_for([1] * 5) == [1]
    assert made_for(each for other in range(100, 200) for each in (1, 2, other)) == [1, 2]


def test_a_long_stream_of_mixed_shapes_makes_none():
    assert made_for(np.random.default_rng(0).integers(0, 80, 4000).tolist(), after=8) == []


def test_a_shape_in_use_outlasts_those_that_were_made_after_it():
    assert made_for([1, 2] * 5 + [1, 3] * 5 + [1, 4] * 5) == [1, 2, 3, 4]
