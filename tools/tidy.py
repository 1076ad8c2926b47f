"""usage: tidy.py BUILD_DIR FILE...

Runs clang-tidy on the build's unity units, or on a file alone if the rest of its unit is not named. It remembers each
pass under a hash of all that decided it: the tool, its configuration, the flags, and the contents of the sources and
every header. The checkout's own path is left out, so clones share the cache.
"""

import bisect
import functools
import hashlib
import itertools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weft" / "clang-tidy"
TIDY = "clang-tidy-22"  # the first that does not search system headers, which halves its time
# Most of the libraries' templates are never used, and so need not be parsed.
QUICKLY = ("-w", "-fdelayed-template-parsing")
# The verbs library makes its table of regions at compile time.
ROOMY = "-fconstexpr-steps=100000000"
# Goes before each file of a unit. A macro makes readability-duplicate-include forget what has been included so far.
SEPARATOR = "#define WEFT_NEXT_FILE\n#undef WEFT_NEXT_FILE\n"


@dataclass(frozen=True)
class Unit:
    """Files that are compiled as one, and how the build does that."""

    sources: tuple[Path, ...]
    directory: Path
    flags: tuple[str, ...]


def parsing_flags(command: str) -> tuple[str, ...]:
    """Keeps the flags that change how the source reads. Warnings are the compiler's job, and clang lacks some.

    The precompiled header is left out, so that a unit which relies on it fails here.
    """
    words = shlex.split(command)
    flags: list[str] = []
    for word, following in zip(words, words[1:]):
        if word in ("-include", "-isystem") and following != "precompiled.hpp":
            flags += [word, following]
        elif word.startswith(("-I", "-isystem", "-D", "-U", "-std=", "-march=", "-mcpu=", "-O", "-pthread")):
            flags.append(word)
    return tuple(flags)


def read_units(build_dir: Path) -> list[Unit]:
    units = {}
    for entry in json.loads((build_dir / "compile_commands.json").read_text()):
        directory = Path(entry["directory"])
        file = (directory / entry["file"]).resolve()
        members = re.findall(r'#include "(.+)"', file.read_text()) if file.name.endswith(".unit.cpp") else [file]
        units[file] = Unit(tuple(ROOT / member for member in members), directory, parsing_flags(entry["command"]))
    return list(units.values())


@functools.cache
def inputs(unit: Unit) -> list[Path]:
    """The sources and all that they include; nothing if they do not preprocess."""
    rule = subprocess.run(["g++", "-M", *unit.flags, "-x", "c++", "-"], cwd=unit.directory, capture_output=True,
                          text=True, input="".join(f'#include "{source}"\n' for source in unit.sources))
    names = shlex.split(rule.stdout.replace("\\\n", " "))[1:] if rule.returncode == 0 else []
    return [Path(os.path.normpath(unit.directory / name)) for name in names]


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@functools.cache
def tool_version() -> str:
    return subprocess.check_output([TIDY, "--version"], text=True).splitlines()[0]


def cache_entry(unit: Unit) -> Path:
    configs = [folder / ".clang-tidy" for folder in unit.sources[0].parents if folder.is_relative_to(ROOT)]
    files = [*inputs(unit), *filter(Path.exists, configs)]
    key = "\n".join([tool_version(), *unit.flags, *(f"{path} {digest(path)}" for path in files)])
    return CACHE / hashlib.sha256(key.replace(str(ROOT), "").encode()).hexdigest()


def run_tidy(unit: Unit) -> tuple[bool, str]:
    """Whether the unit is clean, and what clang-tidy said.

    Some checks look only at the main file. So the files are joined end to end, and shown to it in place of the first.
    """
    first = unit.sources[0]
    texts = [SEPARATOR + source.read_text() + "\n" for source in unit.sources]
    starts = list(itertools.accumulate((text.count("\n") for text in texts), initial=0))

    def true_place(place: re.Match[str]) -> str:
        index = bisect.bisect_left(starts, int(place[1])) - 1
        line = int(place[1]) - starts[index] - SEPARATOR.count("\n")
        return f"{unit.sources[index]}:{line}:"

    with tempfile.TemporaryDirectory() as folder:
        joined, overlay = Path(folder, "joined.cpp"), Path(folder, "overlay.json")
        joined.write_text("".join(texts))
        overlay.write_text(json.dumps({"version": 0, "use-external-names": False, "roots": [
            {"type": "file", "name": str(first), "external-contents": str(joined)}]}))
        result = subprocess.run([TIDY, "--quiet", f"--vfsoverlay={overlay}", first, "--", *unit.flags, *QUICKLY,
                                 ROOMY], cwd=unit.directory, capture_output=True, text=True)
    findings = re.sub(rf"{re.escape(str(first))}:(\d+):", true_place, result.stdout or result.stderr)
    return result.returncode == 0, findings


def unused_usings(source: Path) -> str:
    """Within a unit, misc-unused-using-decls would take another file's use of a name for this file's."""
    text = source.read_text()
    return "".join(f"{source}:{number}: using decl '{using[1]}' is unused in its own file\n"
                   for number, line in enumerate(text.splitlines(), start=1)
                   if (using := re.match(r"using [\w:]+::(\w+);", line))
                   and len(re.findall(rf"\b{using[1]}\b", text)) == 1)


def check(unit: Unit) -> str:
    entry = cache_entry(unit)
    if inputs(unit) and entry.exists():
        return "cached"
    is_clean, findings = run_tidy(unit)
    unused = "".join(map(unused_usings, unit.sources))
    if unused or not is_clean:
        print(unused if is_clean else findings, end="", flush=True)
        return "failed"
    entry.touch()
    return "clean"


def each_alone(unit: Unit) -> list[Unit]:
    return [replace(unit, sources=(source,)) for source in unit.sources]


def units_of(paths: set[Path], units: list[Unit]) -> list[Unit]:
    return [part for unit in units for part in ([unit] if paths.issuperset(unit.sources) else each_alone(unit))
            if paths.issuperset(part.sources)]


def unit_including(header: Path, units: list[Unit]) -> Unit | None:
    """A header is checked through the nearest source that includes it."""
    nearest_first = sorted((alone for unit in units for alone in each_alone(unit)), key=lambda unit: (
        unit.sources[0].stem != header.stem, unit.sources[0].parent != header.parent))
    return next((unit for unit in nearest_first if header in inputs(unit)), None)


def main(build_dir: Path, paths: list[Path]) -> int:
    CACHE.mkdir(parents=True, exist_ok=True)
    units = read_units(build_dir)
    chosen = units_of(set(paths), units)
    outcomes = []
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        covered = {path for unit, found in zip(chosen, pool.map(inputs, chosen)) for path in (*unit.sources, *found)}
        for path in paths:
            if path in covered:
                continue
            if path.suffix == ".hpp" and (unit := unit_including(path, units)):
                chosen.append(unit)
                covered.update(inputs(unit))
            else:
                print(f"{path}: nothing in the build compiles or includes this file")
                outcomes.append("failed")
        outcomes += pool.map(check, chosen)
    print(", ".join(f"{kind}: {outcomes.count(kind)}" for kind in ("clean", "cached", "failed")))
    return 1 if "failed" in outcomes else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), [Path(name).resolve() for name in sys.argv[2:]]))
