"""With the settings of ./dev, ccache keeps what uses a precompiled header, and never gives it back stale."""

import os
import subprocess
from pathlib import Path

SETTINGS = Path(__file__).parents[2] / "tools/build.sh"
PROJECT = {
    "meson.build": "project('p', 'cpp')\nexecutable('program', 'main.cpp', cpp_pch: 'pch/precompiled.hpp')\n",
    "pch/precompiled.hpp": '#include "value.hpp"\n',
}


def build_and_run(folder, value, comment=""):
    """The program's exit status, and how many objects have come from the cache so far."""
    header = f"#pragma once\nconstexpr int value = {value};{comment}\n"
    main = f'#include "value.hpp"\nint main() {{ return value; }}{comment}\n'
    (folder / "pch").mkdir(parents=True)
    for name, text in {**PROJECT, "value.hpp": header, "main.cpp": main}.items():
        (folder / name).write_text(text)
        os.utime(folder / name, (0, 0))  # ccache does not trust a file that was written within the second
    script = 'source "$1" && CXX="$ccache g++" meson setup build >&2 && ninja -C build >&2 && ccache --print-stats'
    printed = subprocess.check_output(["bash", "-c", script, "bash", SETTINGS], cwd=folder, text=True,
                                      env={**os.environ, "CCACHE_DIR": str(folder.parent / "cache")})
    hits = sum(int(line.split()[1]) for line in printed.splitlines() if line.split()[0].endswith("_cache_hit"))
    return subprocess.run([folder / "build/program"]).returncode, hits


def test_a_clone_uses_the_cache_until_a_precompiled_header_changes(tmp_path):
    assert build_and_run(tmp_path / "first", 1) == (1, 0)
    assert build_and_run(tmp_path / "same", 1) == (1, 2)
    assert build_and_run(tmp_path / "changed", 2) == (2, 2)
    assert build_and_run(tmp_path / "commented", 2, "  // a remark")[0] == 2
