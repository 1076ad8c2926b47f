"""Checks the architecture's rules on the C++ files named, which are relative to the repository's root.

A folder includes only itself and folders on lower floors. The core reads no clock, does no I/O and does not log.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

FLOORS = {
    "base": 0,
    "net": 1,
    "os": 2, "packet": 2, "transport": 2,
    "qos": 3, "vtep": 3, "verbs": 3,
    "pipeline": 4,
    "config": 5,
    "dataplane": 6, "control": 6,
    "mgmt": 7,
    "switch": 8,
    "lab": 9,
    "cli": 10,
}
CORE = {"base", "net", "packet", "transport", "qos", "vtep", "pipeline", "control"}
WITHOUT_DPDK = {"base", "net", "os", "verbs"}
VERBS_MAY_INCLUDE = {"verbs", "base", "net", "os", "transport"}

INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')
COMMENT_OR_STRING = re.compile(r'''//[^\n]*|/\*.*?\*/|'\\?"'|"(?:\\.|[^"\\\n])*"''', re.DOTALL)
CLOCK_READ = re.compile(
    r"\b(\w*[cC]lock::now|steady_clock|system_clock|high_resolution_clock|clock_gettime|gettimeofday|timespec_get"
    r"|\w*rdtsc\w*|rte_get_(tsc|timer|hpet)_cycles|std::(time|clock))\b|\btime\((nullptr|NULL|0)\)")


def include_problem(folder: str, header: str, quoted: bool) -> str | None:
    target = header.split("/")[0]
    if header.startswith("rte_") and folder in WITHOUT_DPDK:
        return f"{folder}/ may not include DPDK"
    if target == "spdlog" and folder in CORE:
        return f"{folder}/ may not log; count the event, or return it"
    if not quoted and not (target in FLOORS and header.endswith(".hpp")):  # <net/if.h> is the system's
        return None
    if target not in FLOORS or ".." in header:
        return f'name "{header}" from the root, like "base/units.hpp", or use <> for a library'
    if target != folder and FLOORS[target] >= FLOORS[folder]:
        return f"{folder}/ (floor {FLOORS[folder]}) may not include {target}/ (floor {FLOORS[target]})"
    if folder == "verbs" and target not in VERBS_MAY_INCLUDE:
        return "verbs/ may include only base/, net/, os/ and transport/"
    if folder in CORE and target == "os":
        return f"{folder}/ may not include os/; its driver does the I/O"
    return None


def problems(path: Path, text: str) -> Iterator[str]:
    folder = path.parts[0]
    if folder == "tests":
        return
    if folder not in FLOORS:
        yield f"{path}:1: {folder} is on no floor; add it to tools/check_floors.py"
        return
    code = COMMENT_OR_STRING.sub(lambda match: "\n" * match[0].count("\n"), text)
    for number, (line, bare_line) in enumerate(zip(text.split("\n"), code.split("\n")), start=1):
        include = INCLUDE.match(line) if "#" in bare_line else None
        if include and (problem := include_problem(folder, include[2], quoted=include[1] == '"')):
            yield f"{path}:{number}: {problem}"
        if folder in CORE and (clock := CLOCK_READ.search(bare_line)):
            yield f"{path}:{number}: {folder}/ may not read a clock ({clock[0]}); take `now` as an argument"


def main(paths: list[Path]) -> int:
    found = [problem for path in paths for problem in problems(path, path.read_text())]
    for problem in found:
        print(problem)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main([Path(name).resolve().relative_to(Path.cwd()) for name in sys.argv[1:]]))
