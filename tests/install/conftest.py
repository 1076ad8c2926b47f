"""What meson install writes, in a folder that is not its prefix."""

import os
import subprocess

import pytest
from testbed import WEFT


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    done = subprocess.run(["meson", "install", "-C", WEFT.parent, "--no-rebuild", "--destdir", folder],
                          capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return folder / "usr/local"


@pytest.fixture
def run(prefix, tmp_path):
    """Gives what a command prints. The weft in its PATH is the installed one."""
    def output(*command):
        done = subprocess.run(command, capture_output=True, text=True, timeout=60, cwd=tmp_path,
                              env={**os.environ, "PATH": f"{prefix}/bin:{os.environ['PATH']}", "HOME": str(tmp_path)})
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return output
