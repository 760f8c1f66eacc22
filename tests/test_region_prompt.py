"""RPT's mechanisms, on a tiny random CLIP."""

from dataclasses import replace

import open_clip
import pytest
import torch
from drawn import page
from small import small

from rpt.checkpoint import Checkpoint, load_checkpoint
from rpt.config import config_from
from rpt.models import clip, region_prompt
from rpt.models.decoders import CellDecoder, CharacterDecoder, membership
from rpt.models.network import Network
from rpt.training.stages import train
from rpt_runtime import Detector, InputError, RptError

GRIDS = [(3, 6, 9), (3, 7, 5), (4, 23, 40), (5, 11, 13), (5, 3, 2)]  # k, height, width


@pytest.mark.parametrize(("grid", "height", "width"), GRIDS)
def test_regions_are_even_rectangles_that_share_out_the_cells(grid, height, width):
    member = membership(height, width, grid, torch.zeros(())).reshape(grid, grid, height, width)
    assert (member.sum((0, 1)) == 1).all()
    rows, columns = member.amax((1, 3)), member.amax((0, 2))
    assert torch.equal(member, rows[:, None, :, None] * columns[None, :, None, :])
    for bands in (rows, columns):
        assert bands.sum(1).max() - bands.sum(1).min() <= 1
        assert (bands.argmax(0).diff() >= 0).all()


@pytest.mark.parametrize(("grid", "height", "width"), GRIDS)
def test_a_character_meets_only_its_own_regions_cells(grid, height, width):
    torch.manual_seed(0)
    config = small("rpt", {"decoder_layers": 2}).network
    member = membership(height, width, grid, torch.zeros(()))
    characters = torch.randn(1, grid**2, 6, requires_grad=True)
    cells = torch.randn(1, height * width, 10, requires_grad=True)
    read = CharacterDecoder(6, 10, config)(characters, cells, member)
    decoder = CellDecoder(10, 6, config)
    told = decoder(cells, decoder.messages(characters), member)

    def sources(output):
        found = torch.autograd.grad(output.square().sum(), (characters, cells), retain_graph=True)
        return [each[0].any(1).tolist() for each in found]

    for region, inside in enumerate(member.bool()):
        own = [[index == region for index in range(grid**2)], inside.tolist()]
        assert sources(read[0, region]) == own
        if inside.any():
            assert sources(told[0, inside.nonzero()[0]]) == own


def test_a_character_scores_only_its_own_region():
    torch.manual_seed(0)
    score_map = Network(small("rpt", {"interaction": False, "fusion": False})).body.score_map
    score_map.fold()
    features = torch.randn(1, 256, 7, 5)
    before = score_map(features)
    score_map.folded["encoded"].data[0, 5] *= -1  # the middle row's last region
    expected = torch.zeros(7, 5, dtype=torch.bool)
    expected[3:5, 4:] = True
    assert torch.equal((score_map(features) != before)[0, 0], expected)


def test_a_characters_position_is_the_mean_of_its_regions():
    score_map = Network(small("rpt")).body.score_map
    position = score_map.pooling.position.reshape(7, 7, -1)
    expected = score_map.region[1] + score_map.to_character(position[:3, 3:5].mean((0, 1)))
    torch.testing.assert_close(score_map.constants()["characters"][0, 1], expected)


def test_the_distance_loss_is_zero_for_aligned_prompts_and_two_for_opposed_ones():
    score_map = Network(small("rpt")).body.score_map
    word = score_map.text.embedding(open_clip.tokenize("text")[0, 1])
    score_map.general.data[:] = word
    for sign, expected in [(1, 0), (-1, 2)]:
        score_map.region.data[:] = 3 * sign * word
        assert score_map.distance_loss().item() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("prompt", ["text", "a photo of a street sign"])
def test_a_plain_prompt_is_encoded_as_open_clip_does(prompt):
    model = clip.create_clip("tiny").eval()
    ours = clip.TextEncoder(model).encode(clip.tokenise(prompt), torch.empty(0, 24))
    torch.testing.assert_close(ours, model.encode_text(open_clip.tokenize(prompt))[0])


def test_a_picture_is_encoded_as_open_clip_does():
    model, x = clip.create_clip("tiny").eval(), torch.rand(1, 3, 224, 224)
    encoder, pooling = clip.ImageEncoder(model.visual), clip.AttentionPooling(model.visual.attnpool)
    features = encoder(x)[-1]
    pooled = features.mean((2, 3)) + model.visual.attnpool.positional_embedding[0]
    ours = pooling(torch.cat([pooled[None], pooling.placed(features)], 1))[:, 0]
    torch.testing.assert_close(ours, model.encode_image(encoder.standardise(x)))


@pytest.mark.parametrize("prompt", ["", " ", "word " * 80])
def test_an_empty_or_endless_prompt_is_refused(prompt):
    with pytest.raises(RptError, match="1 to 50 tokens"):
        clip.tokenise(prompt)


@pytest.fixture
def hub(monkeypatch):
    """Supplies the tiny CLIP as RN50. Its seed stands for the hub's content."""
    content = {"seed": 5}

    def supply(name):
        with torch.random.fork_rng():
            torch.manual_seed(content["seed"])
            return clip.create_clip("tiny")

    monkeypatch.setattr(region_prompt, "create_clip", supply)
    return content


def run(labelled, out, backbone_rate, init=None):
    config = small("rpt", {"clip": "RN50"}, {"backbone_rate": backbone_rate, "rate": 1e-2})
    config = replace(config, data=replace(config.data, crop=128, batch=8))
    train(config, [labelled], out, epochs=1, init=init, device="cpu")
    stored = torch.load(out / "last.pth")["weights"]
    return Network(config).state_dict(), load_checkpoint(out / "last.pth").network, stored


@pytest.mark.parametrize("backbone_rate", [0, 0.1])
def test_frozen_weights_stay_put_and_are_left_to_the_hub(hub, labelled, tmp_path, backbone_rate):
    parts = ("body.score_map.text.",)
    parts += () if backbone_rate else ("body.backbone.", "body.score_map.pooling.")
    fresh, network, stored = run(labelled, tmp_path, backbone_rate)
    frozen = {name for name in fresh if name.startswith(parts)}
    assert frozen == fresh.keys() - stored.keys()
    for name, value in network.state_dict().items():
        assert torch.equal(value, fresh[name]) == (name in frozen), name
    hub["seed"] = 6
    with pytest.raises(InputError, match="other frozen weights"):
        load_checkpoint(tmp_path / "last.pth")


def test_a_trained_backbone_is_kept_when_a_later_run_freezes_it(hub, labelled, tmp_path):
    _, first, _ = run(labelled, tmp_path / "first", 0.1)
    _, second, _ = run(labelled, tmp_path / "second", 0, tmp_path / "first" / "last.pth")
    torch.testing.assert_close(
        second.body.backbone.state_dict(), first.body.backbone.state_dict(), rtol=0, atol=0
    )


def test_the_score_map_can_be_drawn(tmp_path):
    Checkpoint(small("rpt"), Network(small("rpt"))).save(tmp_path / "m.pth")
    pixels, _ = page(150, 100, 20)
    detector = Detector(tmp_path / "m.pth")
    score, probability = (detector.heat_map(pixels, name) for name in ("score", "probability"))
    assert score.shape == pixels.shape and (score != probability).any()


@pytest.mark.parametrize("network", [{"clip": "hf-hub:a/b"}, {"fusion": 1}, {"decoder_heads": 3}])
def test_wrong_settings_are_refused(network):
    with pytest.raises(ValueError, match="must be"):
        config_from({"model": "rpt", "network": network})
