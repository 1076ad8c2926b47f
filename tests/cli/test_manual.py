"""What the README and the manual show is run, loaded or looked up. tools/documentation/plan.py lists the exceptions."""

import functools
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml
from conftest import WEFT
from documentation import (BLOCKS, COMMANDS, PAGES, ROOT, Elsewhere, Page, Slow, block_starting, commands_to_run,
                           furnish, treatment_of)
from labs import EXAMPLES, flow, leaf_spine

ALL = [block for page in PAGES for block in page.blocks]
PLAIN = [block for block in ALL if treatment_of(block) in (None, Slow())]
FOLDERS = {entry.name for entry in ROOT.iterdir() if entry.is_dir()} - {"build"}


def in_language(*languages):
    return [pytest.param(block, id=str(block), marks=[pytest.mark.large] if treatment_of(block) else [])
            for block in PLAIN if block.language in languages]


@pytest.fixture
def run(weft, tmp_path):
    """Runs a command that touches only files, with no shell, and returns what it printed."""
    environment = {**os.environ, **furnish(tmp_path, WEFT)}

    def run_command(command):
        assert re.match(r"(build/)?weft (sim|check|decode|replay|export|example|trace --file)( |$)|tshark .*-r ",
                        command), "say in tools/documentation/plan.py how this is run, or why it cannot be"
        done = subprocess.run(shlex.split(command), env=environment, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0 and "weft: warning" not in done.stderr, done.stderr
        return done.stdout

    return run_command


def test_each_block_is_run_or_accounted_for():
    assert [str(block) for block in PLAIN if block.language not in ("sh", "console", "yaml", "cpp")] == []


def test_the_plan_names_nothing_that_is_gone():
    for place, treatment in BLOCKS.items():
        assert sum(block.starts(*place) for block in ALL) == 1, place
        if isinstance(treatment, Elsewhere):
            file, name = treatment.test.split("::")
            assert f"def {name}(" in (ROOT / file).read_text()
    assert set(COMMANDS) <= {command for block in ALL for command in block.commands}


@pytest.mark.parametrize("block", in_language("sh", "console"))
def test_commands_succeed_and_print_what_is_shown(run, block):
    printed = {command: run(command) for command in commands_to_run(block)}
    assert printed
    if block.language == "console":
        assert "".join(f"$ {command}\n{text}" for command, text in printed.items()) == block.text


@pytest.mark.parametrize("block", in_language("yaml"))
def test_yaml_loads_with_no_warning(run, block):
    """A part of a lab's file is given what it lacks."""
    keys = yaml.safe_load(block.text)
    text = "hosts:\n  " + block.text if "congestion" in keys else block.text
    if "ports" not in keys and "topology" not in keys:
        text += f"topology: {leaf_spine(4, 2, 4)}\n"
    if "pkey" in text:
        text += "transport: infiniband\n"
    if "ports" not in keys and "workload" not in keys:
        text += f"workload: {flow('h0', 'h1', 1000)}\n"
    Path("shown.yaml").write_text(text)
    assert re.fullmatch(r"shown.yaml: ok: .*\n", run("weft check shown.yaml"))


@pytest.mark.parametrize("block", in_language("cpp"))
def test_code_is_quoted_from_the_source(block):
    files = [*ROOT.glob("transport/**/*.?pp"), ROOT / "config/switch_keys.cpp", ROOT / "tests/aimd/aimd.hpp"]
    source = {line.strip() for file in files for line in file.read_text().splitlines()}
    assert [line for line in block.text.splitlines() if not any(line.strip() in whole for whole in source)] == []


def test_htsims_files_are_shown_as_they_are():
    for start, file in (("Nodes 8\nConnections", "gather-then-send.cm"), ("Nodes 8\nTiers", "two-leaves.topo")):
        rows = [row for row in (EXAMPLES / "files" / file).read_text().splitlines() if not row.startswith("#")]
        assert block_starting("docs/other-simulators.md", start).text.splitlines() == rows


def test_the_demos_lab_is_shown_as_it_is():
    shown = block_starting("docs/first-live-lab.md", "topology:").text
    assert yaml.safe_load(shown) == yaml.safe_load((EXAMPLES / "demo/lab.yaml").read_text())


def test_prometheus_takes_its_job(tmp_path):
    (tmp_path / "prometheus.yml").write_text(block_starting("docs/api.md", "scrape_configs").text)
    subprocess.run(["promtool", "check", "config", tmp_path / "prometheus.yml"], check=True)


def test_check_prints_the_finding_shown(weft):
    Path("leaf2.yaml").write_text((EXAMPLES / "switches/leaf2.yaml").read_text().replace("roce", "lossy"))
    printed = weft("check", EXAMPLES / "switches/leaf1.yaml", "leaf2.yaml", status=1).stdout
    assert block_starting("docs/troubleshooting.md", "pfc_mismatch").text in printed


@pytest.mark.parametrize("command", sorted({code for page in PAGES for code in page.code
                                            if re.match(r"(build/)?weft \w+ examples/", code)
                                            and "shootout" not in code}))  # test_sim_examples.py runs that one
def test_a_whole_command_in_a_sentence_succeeds(run, command):
    assert run(command)


@functools.cache
def help_of(*words):
    return subprocess.run([WEFT, *words, "--help"], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_the_commands_and_options_that_are_named_exist(page):
    for code in page.code + [command for block in page.blocks for command in block.commands]:
        for word in re.findall(r"^\./dev ([a-z]+)", code):
            assert f"\n  {word} " in (ROOT / "dev").read_text()
        for words, rest in re.findall(r"(?:^|[ /])weft (config [a-z]+|[a-z]+)\b(.*?)(?: -- |[;|]|$)", code):
            usage = help_of(*words.split())
            assert [flag for flag in re.findall(r" (--[a-z-]+)", rest) if not re.search(rf"{flag}\b", usage)] == []


@functools.cache
def anchors_of(file):
    return Page(file).anchors


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links_lead_somewhere(page):
    def is_broken(link):
        path, _, anchor = link.partition("#")
        file = (page.file.parent / path).resolve() if path else page.file
        return not file.exists() or bool(anchor) and anchor not in anchors_of(file)

    assert [link for link in page.links if "://" not in link and is_broken(link)] == []


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_paths_into_the_checkout_exist(page):
    """A word in capitals stands for any name."""
    words = [word for code in page.code + [block.text for block in page.blocks] for word in re.split(r"[\s=:]", code)]
    paths = {word for word in words if "/" in word and word.split("/")[0] in FOLDERS}
    assert [path for path in paths if not any(ROOT.glob(re.sub(r"\b[A-Z]+(?=/|$)", "*", path).rstrip("/")))] == []


def test_the_readme_leads_to_every_page():
    assert {page.name for page in PAGES[1:]} <= set(PAGES[0].links)
