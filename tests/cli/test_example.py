"""weft example: what it writes runs where it lies, and nothing of the user's is lost."""

import json
from pathlib import Path

import pytest
from labs import EXAMPLES


def written(folder="."):
    return {str(file.relative_to(folder)) for file in Path(folder).rglob("*") if file.is_file()}


def test_every_example_is_listed_and_is_valid_once_written_out(weft):
    examples = json.loads(weft("example", "--json").stdout)
    names = [example["name"] for example in examples]
    assert len(set(names)) == len(names)
    assert {file.stem for file in EXAMPLES.glob("*.yaml")} | {"demo", "bluefield", "frr-spines"} <= set(names)
    table = weft("example").stdout
    for example in examples:
        name = example["name"]
        assert len(example["summary"]) > 10 and example["summary"] in table
        paths = json.loads(weft("example", name, "--out", name, "--json").stdout)["files"]
        assert paths == [f"{name}/{file}" for file in example["files"]]
        assert written(name) == set(example["files"])
        assert not any("examples/" in Path(path).read_text() for path in paths)
        weft("check", *(path for path in paths if path.endswith(".yaml")))


@pytest.mark.parametrize("name, files", [
    ("incast", {"incast.yaml"}),
    ("incast.yaml", {"incast.yaml"}),
    ("hpcc-files", {"hpcc-files.yaml", "files/dumbbell.txt", "files/two-flows.txt"}),
    ("demo", {"lab.yaml", "lossy-job.sh"}),
    ("frr-spines", {"frr-spines.clab.yml", "leaf0.yaml", "leaf1.yaml", "spine0.conf", "spine1.conf"}),
])
def test_it_comes_with_the_files_that_it_names_and_no_other(weft, name, files):
    assert set(weft("example", name).stdout.split()) == written() == files


def test_the_command_that_it_suggests_gives_the_checkouts_result(weft):
    assert "  weft sim htsim-files.yaml\n" in weft("example", "htsim-files").stderr
    here, there = (weft("sim", folder / "htsim-files.yaml", "--json").stdout for folder in (Path(), EXAMPLES))
    assert here == there


def test_an_edited_file_is_replaced_only_by_force(weft):
    weft("example", "hpcc-files")
    weft("example", "hpcc-files")
    Path("hpcc-files.yaml").unlink()
    Path("files/two-flows.txt").write_text("mine")
    assert "'files/two-flows.txt' exists" in weft("example", "hpcc-files", status=2).stderr
    assert Path("files/two-flows.txt").read_text() == "mine" and not Path("hpcc-files.yaml").exists()
    weft("example", "hpcc-files", "--force")
    assert Path("files/two-flows.txt").read_text() == (EXAMPLES / "files/two-flows.txt").read_text()


def test_a_link_that_leads_nowhere_is_not_written_through(weft):
    Path("incast.yaml").symlink_to("elsewhere")
    weft("example", "incast", status=2)
    assert not Path("elsewhere").exists()


def test_a_file_in_the_place_of_its_folder_leaves_nothing_behind(weft):
    Path("files").write_text("mine")
    assert "cannot make this folder" in weft("example", "hpcc", status=2).stderr
    assert written() == {"files"}


def test_print_writes_nothing(weft):
    printed = weft("example", "incast", "--print").stdout
    assert printed == (EXAMPLES / "incast.yaml").read_text().replace("examples/", "")
    assert written() == set()


def test_a_wrong_name_gets_a_suggestion(weft):
    assert "did you mean 'incast'" in weft("example", "incats", status=2).stderr
    weft("example", "../README.md", status=2)
    weft("example", "--force", status=2)
    assert written() == set()
