"""usage: completion.py COMMANDS.json bash|fish|zsh

Prints a shell's completions for weft, from what cli/describe_commands.cpp prints.
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from shlex import quote
from typing import Any

EXAMPLE_NAMES = """weft example --json 2>/dev/null | sed -n 's/.*"name": "\\(.*\\)",/\\1/p'"""


def walk(command: Any, path: str = "weft") -> Iterator[tuple[str, Any]]:
    yield path, command
    for inner in command["commands"]:
        yield from walk(inner, f"{path} {inner['name']}")


def lister_of_words(path: str, command: Any) -> str | None:
    """A shell command that prints what may follow this one, where that is not a file."""
    if path == "weft example":
        return EXAMPLE_NAMES
    words = [inner["name"] for inner in command["commands"]]
    for option in command["options"]:
        if option["value"] == "TOPIC":  # its help lists them
            words += re.findall(r"(\w+)(?:,|$)", option["help"])
    return "printf '%s\\n' " + " ".join(words) if words else None


def flagged(command: Any) -> list[Any]:
    return [option for option in command["options"] if option["flags"]]


def bash(weft: Any) -> Iterator[str]:
    yield f"""\
_weft() {{
  local command=weft word flags valued words
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case "$command $word" in
      {" | ".join(quote(path) for path, _ in walk(weft))}) command+=" $word" ;;
      *' --') return ;;
    esac
  done
  case $command in"""
    for path, command in walk(weft):
        flags = " ".join(flag for option in flagged(command) for flag in option["flags"])
        valued = " ".join(flag for option in flagged(command) if option["value"] for flag in option["flags"])
        lister = lister_of_words(path, command)
        words = f"$({lister})" if lister else ""
        yield f"    {quote(path)}) flags={quote(flags)} valued={quote(valued)} words={words} ;;"
    yield """\
  esac
  [[ " $valued = " != *" $3 "* ]] || return
  [[ $2 != -* ]] || words=$flags
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}
complete -o default -F _weft weft"""


def fish(weft: Any) -> Iterator[str]:
    yield f"""\
function __weft_is
  set -l command weft
  for word in (commandline -opc)[2..]
    contains -- "$command $word" {" ".join(quote(path) for path, _ in walk(weft))}; and set command "$command $word"
    test "$word" = --; and return 1
  end
  test "$command" = "$argv"
end"""
    for path, command in walk(weft):
        complete = f"complete -c weft -n '__weft_is {path}'"
        for inner in command["commands"]:
            yield f"{complete} -f -a {inner['name']} -d {quote(inner['help'])}"
        if not command["commands"] and (lister := lister_of_words(path, command)):
            yield f"{complete} -f -a " + quote(f"({lister})").replace("\\", "\\\\")  # fish reads \ in quotes too
        for option in flagged(command):
            names = " ".join(f"-l {flag[2:]}" if flag[1] == "-" else f"-s {flag[1]}" for flag in option["flags"])
            yield f"{complete} {names}{' -rF' if option['value'] else ''} -d {quote(option['help'])}"


def zsh(weft: Any) -> Iterator[str]:
    yield f"""\
#compdef weft
local command=weft word
for word in "${{(@)words[2,CURRENT-1]}}"; do
  case "$command $word" in
    {" | ".join(quote(path) for path, _ in walk(weft))}) command+=" $word" ;;
  esac
done
case $command in"""
    for path, command in walk(weft):
        specs = []
        for option in flagged(command):
            meaning = re.sub(r"[][:]", r"\\\g<0>", option["help"])
            specs += [f"*{flag}[{meaning}]{':value:_files' if option['value'] else ''}" for flag in option["flags"]]
        lister = lister_of_words(path, command)
        specs.append(f"*:word:{{compadd $({lister})}}" if lister else "*:file:_files")
        yield f"  {quote(path)}) _arguments -S {' '.join(map(quote, specs))} ;;"
    yield "esac"


def main(commands: str, shell: str) -> None:
    writer = {"bash": bash, "fish": fish, "zsh": zsh}[shell]
    print("\n".join(writer(json.loads(Path(commands).read_text()))))


if __name__ == "__main__":
    main(*sys.argv[1:])
