"""The README's simulator commands, as they are printed."""

import shlex
from pathlib import Path

from labs import EXAMPLES


def test_each_sim_and_decode_command_runs(weft):
    Path("examples").symlink_to(EXAMPLES)
    lines = (EXAMPLES.parent / "README.md").read_text().splitlines()
    commands = [shlex.split(line, comments=True)[1:] for line in lines
                if line.startswith(("build/weft sim ", "build/weft decode "))]
    assert len(commands) >= 4
    for command in commands:
        assert weft(*command).stdout
