"""`./dev build` on a copy of the sources: with empty caches, and then after an edit to the slowest unity unit."""

import re
import shutil
import tempfile
import time
from pathlib import Path

import cpu_cost
from generator import GENERATOR_CORE, SWITCH_CORE
from report import Report, progress, verdict

ROOT = Path(__file__).parents[2]
MAX_EDIT_SECONDS = 20


def build(checkout: Path) -> tuple[float, float]:
    """The wall and CPU seconds of a build on two cores."""
    start = time.monotonic()
    _, cost = cpu_cost.run(["taskset", "--cpu-list", f"{GENERATOR_CORE},{SWITCH_CORE}",
                            "env", f"CCACHE_DIR={checkout}/build/ccache", "./dev", "build"], checkout)
    return time.monotonic() - start, cost.cpu_seconds


def file_of_slowest_unit(build_dir: Path) -> str:
    steps = re.findall(r"^(\d+)\t(\d+)\t\d+\t\S*_([^_]+\.unit\.cpp)\.o\t", (build_dir / ".ninja_log").read_text(),
                       re.MULTILINE)
    _, unit = max((int(end) - int(start), str(unit)) for start, end, unit in steps)
    return (build_dir / unit).read_text().split('"')[1]


def measure() -> Report:
    with tempfile.TemporaryDirectory(prefix="weft-bench-") as folder:
        checkout = Path(shutil.copytree(ROOT, Path(folder, "weft"), ignore=shutil.ignore_patterns("build", ".git")))
        progress("building with empty caches")
        cold_wall, cold_cpu = build(checkout)
        edited = file_of_slowest_unit(checkout / "build")
        with open(checkout / edited, "a") as file:
            file.write("static_assert(true);\n")
        edit_wall, edit_cpu = build(checkout)

    met = edit_wall < MAX_EDIT_SECONDS
    return Report("./dev build on two cores, once.", records=[
        {"work": "empty caches", "wall_seconds": cold_wall, "cpu_seconds": cold_cpu},
        {"work": "one edit", "file": edited, "wall_seconds": edit_wall, "cpu_seconds": edit_cpu,
         "target": MAX_EDIT_SECONDS, "met": met},
    ], rows=[
        {"Work": "With empty caches", "Wall, s": f"{cold_wall:.0f}", "CPU, s": f"{cold_cpu:.0f}"},
        {"Work": f"After an edit to {edited}", "Wall, s": f"{edit_wall:.1f}", "CPU, s": f"{edit_cpu:.1f}",
         "Target": f"under {MAX_EDIT_SECONDS}: {verdict(met)}"},
    ])
