"""ccache knows a unit by the files that the compiler lists for it, so that list must be whole."""

import json
import subprocess

import pytest
from testbed import WEFT


def test_a_unit_lists_the_headers_inside_its_precompiled_header():
    entries = json.loads((WEFT.parent / "compile_commands.json").read_text())
    objects = [entry["output"] for entry in entries
               if "-include precompiled.hpp" in entry["command"] and (WEFT.parent / entry["output"]).exists()]
    if not objects:
        pytest.skip("this build has no precompiled header")
    for name in objects:
        listed = subprocess.run(["ninja", "-C", WEFT.parent, "-t", "deps", name], capture_output=True, text=True).stdout
        assert "/precompiled.hpp\n" in listed and "/net/units.hpp\n" in listed, name
