"""usage: manual.py COMMANDS.json FOLDER VERSION DOC_FOLDER

Writes a man page for weft and for each of its commands, from what cli/describe_commands.cpp prints.
"""

import json
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

INTRODUCTION = """\
weft carries real traffic as a virtual switch does, and has the shared buffer, priority queues, PFC and ECN of a switch
ASIC. The same code runs one live switch, or a whole fabric on a virtual clock or under unmodified RDMA programs."""
FIRST_STEPS = "weft example incast\nweft sim incast.yaml"
STATUSES = {
    "0": "Done.",
    "1": "It ran, and failed.",
    "2": "Bad usage, or an invalid file.",
    "125": "weft exec or weft rdma failed. Otherwise these two end with their program's status.",
}
ENVIRONMENT = {
    "WEFT_SOCKET": "The switch or lab to talk to, when --socket is not given.",
    "WEFT_RUNTIME_DIR": "Where sockets are kept, in place of /tmp/weft-UID.",
    "WEFT_STATE_DIR": "Where the history of configurations is kept, in place of ~/.local/state/weft.",
    "NOTIFY_SOCKET": "Where weft run tells systemd that it is ready, reloading or stopping.",
}


def escaped(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq").replace("~", r"\(ti")
    return r"\&" + text if text.startswith(".") else text


def bold(text: str) -> str:
    return rf"\fB{escaped(text)}\fR"


def entry(term: str, meaning: str) -> str:
    return f".TP\n{term}\n{escaped(meaning)}"


def term_of(option: Any) -> str:
    value = rf"\fI{escaped(option['value'])}\fR" if option["value"] else ""
    return f"{', '.join(map(bold, option['flags']))} {value}".strip()


def synopsis(words: str, command: Any) -> str:
    parts = [bold(words), r"[\fIOPTIONS\fR]"]
    for option in command["options"]:
        term = term_of(option) + ("..." if option["repeats"] else "")
        if option["required"]:
            parts.append(term)
        elif not option["flags"]:
            parts.append(f"[{term}]")
    return " ".join(parts + [r"\fICOMMAND\fR"] * bool(command["commands"]))


def options_of(command: Any) -> Iterator[str]:
    return (entry(term_of(option), option["help"]) for option in command["options"])


def command_page(command: Any) -> Iterator[str]:
    words = f"weft {command['name']}"
    yield from (".SH NAME", rf"weft\-{command['name']} \- {escaped(command['help'])}")
    yield from (".SH SYNOPSIS", synopsis(words, command), ".SH OPTIONS", *options_of(command))
    if command["commands"]:
        yield ".SH COMMANDS"
    for inner in command["commands"]:
        yield from (f".SS {inner['name']}", synopsis(f"{words} {inner['name']}", inner), ".PP", escaped(inner["help"]))
        yield from options_of(inner)
    yield from (".SH SEE ALSO", r"\fBweft\fR(1)")


def main_page(weft: Any) -> Iterator[str]:
    yield from (".SH NAME", escaped(weft["help"].replace(":", " -", 1)), ".SH SYNOPSIS", synopsis("weft", weft))
    yield from (".SH DESCRIPTION", INTRODUCTION, ".SH OPTIONS", *options_of(weft), ".SH COMMANDS")
    yield from (entry(bold(f"weft-{command['name']}") + "(1)", command["help"]) for command in weft["commands"])
    for heading, meanings in (("EXIT STATUS", STATUSES), ("ENVIRONMENT", ENVIRONMENT)):
        yield from (f".SH {heading}", *(entry(bold(term), meaning) for term, meaning in meanings.items()))
    yield from (".SH EXAMPLES", ".EX", FIRST_STEPS, ".EE", ".SH SEE ALSO")


def main(commands: str, folder: str, version: str, doc_folder: str) -> None:
    weft = json.loads(Path(commands).read_text())
    pages = {"weft": main_page(weft), **{f"weft-{each['name']}": command_page(each) for each in weft["commands"]}}
    shutil.rmtree(folder, ignore_errors=True)
    Path(folder).mkdir()
    for name, body in pages.items():
        lines = [f'.TH {escaped(name.upper())} 1 "" "weft {version}"', ".nh", ".ad l", *body,
                 ".PP", f"The manual is in {escaped(doc_folder)}."]
        Path(folder, f"{name}.1").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
