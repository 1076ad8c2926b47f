"""tidy.py joins a unit's files, and must still find in each what it would find there alone."""

import json
import shutil

import pytest
import tidy

CLEAN = "#include <cstddef>\n\nstd::size_t {name}() {{ return 1; }}\n"


@pytest.fixture
def lint(tmp_path, monkeypatch, capsys):
    """Checks the files named, in a project whose one unit is a.cpp, b.cpp and c.cpp. Returns what was printed."""
    shutil.copy(tidy.ROOT / ".clang-tidy", tmp_path)
    monkeypatch.setattr(tidy, "ROOT", tmp_path)
    monkeypatch.setattr(tidy, "CACHE", tmp_path / "cache")
    monkeypatch.chdir(tmp_path)
    for name in "abc":
        (tmp_path / f"{name}.cpp").write_text(CLEAN.format(name=name))
    (tmp_path / "all.unit.cpp").write_text("".join(f'#include "{name}.cpp"\n' for name in "abc"))
    (tmp_path / "compile_commands.json").write_text(json.dumps([
        {"directory": str(tmp_path), "file": "all.unit.cpp", "command": "g++ -I. -std=gnu++20 -c all.unit.cpp"}]))

    def run(names="a.cpp b.cpp c.cpp", status=0):
        tidy.inputs.cache_clear()
        tidy.digest.cache_clear()
        assert tidy.main(tmp_path, [tmp_path / name for name in names.split()]) == status
        return capsys.readouterr().out

    return run


def append(file, text):
    with open(file, "a") as opened:
        opened.write(text)


def test_a_clean_unit_is_remembered_until_one_of_its_files_changes(lint):
    assert "clean: 1, cached: 0" in lint()
    assert "clean: 0, cached: 1" in lint()
    append("c.cpp", "int another = 0;\n")
    assert "clean: 1, cached: 0" in lint()


@pytest.mark.parametrize("file", ["a.cpp", "b.cpp", "c.cpp"])
@pytest.mark.parametrize("last_line, check", [("int BadName = 0;", "readability-identifier-naming"),
                                              ("using std::byte;\n", "misc-unused-using-decls"),
                                              ("#include <cstddef>\n", "readability-duplicate-include")])
def test_a_finding_names_its_own_file_and_line(lint, tmp_path, file, last_line, check):
    append(file, last_line)
    [finding] = [line for line in lint(status=1).splitlines() if check in line]
    assert finding.startswith(f"{tmp_path / file}:4:")


def test_another_files_use_does_not_hide_an_unused_using(lint, tmp_path):
    append("a.cpp", "using std::byte;\n")
    append("b.cpp", "using std::byte;\nbyte one{1};\n")
    assert f"{tmp_path / 'a.cpp'}:4: using decl 'byte' is unused" in lint(status=1)


def test_a_file_that_is_named_alone_must_stand_alone(lint):
    append("c.cpp", "auto from_a_neighbour = a();\n")
    lint()
    assert "undeclared identifier 'a'" in lint("c.cpp", status=1)


def test_a_header_is_checked_through_a_file_that_includes_it(lint):
    append("b.hpp", "inline int BadName = 0;\n")
    append("b.cpp", '#include "b.hpp"\n')
    assert "b.hpp:1:" in lint("b.hpp", status=1)


@pytest.mark.parametrize("file", ["stray.cpp", "stray.hpp"])
def test_a_file_outside_the_build_fails(lint, file):
    append(file, "\n")
    assert f"{file}: nothing in the build" in lint(f"a.cpp b.cpp c.cpp {file}", status=1)
