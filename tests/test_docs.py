"""The manual's examples run, and its statements about defaults are true."""

import re
import shlex
import shutil
from importlib.metadata import entry_points
from pathlib import Path

import pytest
from typer.testing import CliRunner

from rpt.config import PRESETS, read_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

NO_TESSERACT = pytest.mark.skipif(not shutil.which("tesseract"), reason="needs Tesseract")
COMMANDS = {each.name: each for each in entry_points(group="console_scripts")}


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


@NO_TESSERACT
def test_the_ocr_example_reads_the_picture(capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    (example,) = blocks(ROOT / "docs" / "pipelines.md", "python")
    exec(example, {})
    assert {"HARBOUR BAKERY", "Fresh bread daily"} <= set(capsys.readouterr().out.splitlines())


@pytest.mark.parametrize("name", ["pipelines.md", "data.md"])
def test_the_commands_run(name, tmp_path, monkeypatch, labelled):
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    shutil.copytree(labelled / "images", tmp_path / "my-set" / "images")
    monkeypatch.chdir(tmp_path)
    lines = "".join(blocks(ROOT / "docs" / name, "sh")).replace("--minutes 10", "--epochs 1")
    # test_cluster.py has a cluster of its own.
    lines = [x for x in lines.splitlines() if x.startswith("rpt-") and "--cluster" not in x]
    assert lines
    for command, *arguments in (shlex.split(line, comments=True) for line in lines):
        result = CliRunner().invoke(COMMANDS[command].load(), arguments)
        assert result.exit_code == 0, (command, arguments, result.output)


def test_the_listed_settings_are_the_defaults(tmp_path):
    (listed,) = blocks(ROOT / "docs" / "training.md", "toml")
    (tmp_path / "listed.toml").write_text(listed)
    assert read_config(str(tmp_path / "listed.toml")) == PRESETS["edge"]


@pytest.mark.parametrize("recipe", sorted((ROOT / "recipes").glob("*.toml")), ids=lambda p: p.name)
def test_a_recipe_changes_the_model_that_it_is_named_for(recipe):
    config = read_config(str(recipe))
    assert config.model.startswith(recipe.stem.split("-")[0]) and config != PRESETS[config.model]
    assert config.model != "edge" or config.network == PRESETS["edge"].network


def test_links_lead_to_files_and_headings():
    for page in PAGES:
        links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text(encoding="utf-8"))
        for link, anchor in links:
            target = page.parent / link if link else page
            assert target.exists(), f"{page.name} links to {link}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]
                assert anchor in anchors, f"{page.name} links to {link}#{anchor}"
