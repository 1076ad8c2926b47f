"""Instructions a frame on the main paths, as callgrind counts them, against the figures in budget.json."""

import json
import subprocess
from pathlib import Path

import pytest
from testbed import WEFT

HERE = Path(__file__).parent
PROGRAM = WEFT.parent / "tests" / "budget-paths"
BUDGET = json.loads((HERE / "budget.json").read_text())
TOLERANCE = 0.03


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def own_instructions(profile):
    """Those in the program itself. Libraries choose their copying and CRC code by the CPU."""
    total, in_program, is_call = 0, False, False
    for line in profile.read_text().splitlines():
        if line.startswith("ob="):
            in_program = line.endswith(PROGRAM.name)
        elif line[:1].isdigit() and in_program and not is_call:
            total += int(line.split()[1])
        is_call = line.startswith("calls=")
    return total


def test_every_path_has_a_budget():
    assert set(output(PROGRAM).split()) == set(BUDGET["instructions_a_frame"])


@pytest.mark.parametrize("path, budget", BUDGET["instructions_a_frame"].items())
def test_a_path_keeps_to_its_budget(path, budget, tmp_path):
    compiler = output("g++", "-dumpmachine").strip() + " g++ " + output("g++", "-dumpversion").strip()
    if compiler != BUDGET["compiler"]:
        pytest.skip(f"the budget is for {BUDGET['compiler']}, and this is {compiler}")
    profile = tmp_path / "callgrind.out"
    offered, delivered = map(int, output("valgrind", "-q", "--tool=callgrind", "--toggle-collect=*Rig::measured*",
                                         "--compress-strings=no", "--compress-pos=no",
                                         f"--callgrind-out-file={profile}", PROGRAM, HERE / "switch.yaml",
                                         path).split())
    assert delivered == pytest.approx(offered, rel=0.01)
    each = own_instructions(profile) / delivered
    # A gain must be recorded too, or it could be lost again unseen.
    assert each == pytest.approx(budget, rel=TOLERANCE), f"if {each:.0f} is meant, put it in budget.json"
