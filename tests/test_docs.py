"""The manual is held to the real commands, flags and keys."""

import re
import shlex
from pathlib import Path

import pytest
import typer
from pydantic import BaseModel

from tests.commands import run
from textmill.cli import app
from textmill.config import limits
from textmill.config.job import Job
from textmill.config.loading import load_job
from textmill.config.reading import ReadOptions
from textmill.training.candidate import Candidate
from textmill.training.families import FAMILIES
from textmill.training.results import TrainResult
from textmill.training.space import Space, check_keys

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
COMMANDS = typer.main.get_command(app).commands
LAYOUT_FLAGS = {f"--{key.replace('_', '-')}" for key in ReadOptions.model_fields}


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def flags(command):
    return {name for each in COMMANDS[command].params for name in each.opts if name[:2] == "--"}


def first_cells(text):
    return set(re.findall(r"`([\w.]+)`", " ".join(re.findall(r"^\| (.*?) \|", text, re.MULTILINE))))


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_is_documented_with_exactly_its_flags(command):
    section = page("commands.md").partition(f"\n## {command}\n")[2].partition("\n## ")[0]
    usage = " ".join(re.findall(r"^    .*", section, re.MULTILINE))
    assert f"textmill {command}" in usage
    assert set(re.findall(r"--[a-z-]+", usage)) == flags(command) - LAYOUT_FLAGS


@pytest.mark.parametrize(
    "command", ["train", "predict", "evaluate", "compare", "inspect", "init", "drift"]
)
def test_a_command_that_reads_a_file_has_a_flag_for_each_reading_option(command):
    assert flags(command) >= LAYOUT_FLAGS


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_commands_and_links_in_a_page_are_real(path):
    text = path.read_text(encoding="utf-8")
    for command, rest in re.findall(r"(?:^|`|\$ )textmill ([a-z]+)([^`\n#]*)", text, re.MULTILINE):
        if command in COMMANDS:
            assert set(re.findall(r"--[a-z-]+", rest)) <= flags(command), (command, rest)
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (path.parent / target).exists(), target


def test_every_key_of_a_job_is_documented_and_no_other():
    keys = set()
    for key, field in Job.model_fields.items():
        section = type(field.default) if isinstance(field.default, BaseModel) else None
        keys |= {f"{key}.{inner}" for inner in section.model_fields} if section else {key}
    assert first_cells(page("jobs.md")) == keys


def test_every_search_key_and_family_is_documented_and_no_other():
    text = page("search.md").partition("## Narrowing")[2]
    assert first_cells(text) - {"deep"} == {*Candidate.model_fields, *FAMILIES} - {
        "params",
        "encoded",
    }
    assert all(f"`{key}`" in text for family in FAMILIES.values() for key in family.defaults)


def test_the_fields_of_a_result_and_the_limits_are_documented():
    assert set(TrainResult.__dataclass_fields__) <= first_cells(page("commands.md"))
    for limit in (limits.MAX_TEXT_CHARACTERS, limits.MAX_LABEL_CHARACTERS, limits.MAX_CLASSES):
        assert f"| {limit:,}" in page("jobs.md")


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.yaml")), ids=lambda path: path.name)
def test_each_example_is_a_valid_job(path):
    job = load_job(str(path), {"data": "rows.csv"})
    for variant in [job.search | each for each in job.variants.values()]:
        check_keys(variant)
        assert Space.of({"variant": variant}).corners()
    assert job.all_variants == bool(job.variants)


def test_the_readmes_commands_run(project):
    (project / "examples").symlink_to(ROOT / "examples")
    section = (ROOT / "README.md").read_text(encoding="utf-8").partition("## More to try")[2]
    block = section.split("```sh")[1].partition("```")[0]
    lines = [shlex.split(line, comments=True) for line in block.strip().splitlines()]
    finite = [
        line[1:]
        for line in lines
        if line[0] == "textmill" and line[1] not in ("serve", "ui", "schedule")
    ]
    assert len(finite) >= 3
    for arguments in finite:
        output = run(*arguments)
        assert output.status == 0, output.err
