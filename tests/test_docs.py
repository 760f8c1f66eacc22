"""The manual's examples run, and its statements about defaults are true."""

import re
import shutil
from pathlib import Path

import pytest

from rpt.config import PRESETS, read_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("name", ["README.md", "docs/python.md", "docs/postprocess.md"])
def test_the_python_examples_run(name, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    monkeypatch.chdir(tmp_path)
    examples = blocks(ROOT / name, "python")
    assert examples
    for example in examples:
        exec(example, {})


def test_the_listed_settings_are_the_defaults(tmp_path):
    (listed,) = blocks(ROOT / "docs" / "training.md", "toml")
    (tmp_path / "listed.toml").write_text(listed)
    assert read_config(str(tmp_path / "listed.toml")) == PRESETS["edge"]


@pytest.mark.parametrize("recipe", sorted((ROOT / "recipes").glob("*.toml")), ids=lambda p: p.name)
def test_a_recipe_changes_the_model_that_it_is_named_for(recipe):
    config = read_config(str(recipe))
    assert config.model.startswith(recipe.stem.split("-")[0]) and config != PRESETS[config.model]
    assert config.model != "edge" or config.network == PRESETS["edge"].network


def test_links_lead_to_files():
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"
