"""The installed program finds its own files, and its man pages and completions agree with its --help."""

import json
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# Types a line into zsh on a terminal of its own, and prints what the completion system offers for it.
ZSH = r"""
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -D -u"
zpty -w shell 'compadd() { local -a found; (($@[(I)-[ODA]])) || builtin compadd -O found "$@"
  print -l -- $found >>offered; builtin compadd "$@" }'
zpty -w shell 'finish() { zle complete-word; zle kill-whole-line; BUFFER=exit; zle accept-line }'
zpty -w shell 'zle -N finish; bindkey "^T" finish; LISTMAX=1000; rm -f offered; echo SET$((1+1))'
zpty -r shell ignored '*SET2*'
zpty -w -n shell "$2"$'\C-t'
zpty -r shell >/dev/null
cat offered
"""
BASH = """
source "$1"
read -ra COMP_WORDS <<<"$2"
[[ $2 != *' ' ]] || COMP_WORDS+=('')
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
_weft weft "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
printf '%s\\n' "${COMPREPLY[@]}"
"""


def commands_in(usage):
    return re.findall(r"^  (\w+) ", usage.lower().partition("\nsubcommands:")[2], re.MULTILINE)


def flags_in(usage):
    return set(re.findall(r"^  (?:-\w, *)?(--[\w-]+)", usage, re.MULTILINE))


@pytest.fixture(params=["bash", "fish", "zsh"])
def complete(request, prefix, run):
    share = prefix / "share"
    shell = {
        "bash": ["bash", "-c", BASH, "bash", share / "bash-completion/completions/weft"],
        "fish": ["fish", "--no-config", "-c", "source $argv[1]; complete -C $argv[2]",
                 share / "fish/vendor_completions.d/weft.fish"],
        "zsh": ["zsh", "-f", "-c", ZSH, "zsh", share / "zsh/vendor-completions"],
    }[request.param]
    return lambda line: {offer.split()[0] for offer in run(*shell, line).splitlines() if offer}


def test_it_finds_its_library_and_examples(prefix, run):
    library = next(check for check in json.loads(run("weft", "doctor", "--json")) if check["name"] == "verbs_library")
    assert library["ok"] and Path(library["found"]).is_relative_to(prefix)
    (prefix / "share/weft/examples/own.yaml").write_text("# Only the installed tree has this. So it was read.\n")
    assert re.search(r"^own +Only the installed tree has this$", run("weft", "example"), re.MULTILINE)
    run("weft", "example", "htsim-files", "--json")
    assert "ok" in run("weft", "check", "htsim-files.yaml")


def test_the_other_files_are_there(prefix):
    for source in (*ROOT.glob("schemas/*"), ROOT / "examples/grafana.json"):
        assert (prefix / "share/weft" / source.relative_to(ROOT)).read_bytes() == source.read_bytes()
    assert (prefix / "share/weft/wireshark/uet.lua").is_file()
    assert "\nExecStart=/usr/local/bin/weft run " in (prefix / "lib/systemd/system/weft.service").read_text()
    assert "\nprofile weft /usr/local/bin/weft " in (prefix / "share/weft/weft.apparmor").read_text()


def test_each_command_has_a_page_with_its_flags(prefix, run):
    def page(name):
        return run("groff", "-man", "-ww", "-Tascii", "-P-cbou", prefix / f"share/man/man1/{name}.1")

    commands = commands_in(run("weft", "--help"))
    assert {"run", "doctor"} < set(commands)
    assert re.findall(r"weft-(\w+)\(1\)", page("weft")) == commands
    for command in commands:
        usage = run("weft", command, "--help")
        flags = flags_in(usage + "".join(run("weft", command, inner, "--help") for inner in commands_in(usage)))
        assert set(re.findall(r"^ {7}(?:-\w, )?(--[\w-]+)", page(f"weft-{command}"), re.MULTILINE)) == flags
    assert "weft replay [OPTIONS] SWITCH.yaml --in PORT=FILE... --out DIR" in page("weft-replay")


def test_commands_are_completed(complete, run):
    assert complete("weft ") == set(commands_in(run("weft", "--help")))
    assert complete("weft config ") == set(commands_in(run("weft", "config", "--help")))


@pytest.mark.parametrize("words", ["run", "sim lab.yaml --json", "config apply", "show config"])
def test_flags_are_completed(complete, run, words):
    assert complete(f"weft {words} --") >= flags_in(run("weft", *words.split(), "--help")) - {"--json"}
    assert complete(f"weft {words} --") <= flags_in(run("weft", *words.split(), "--help"))


def test_topics_and_examples_are_completed(complete):
    assert complete("weft show co") == {"counters", "config"}
    assert complete("weft show h") == {"hosts"}
    assert complete("weft example hpcc") == {"hpcc", "hpcc-files"}
