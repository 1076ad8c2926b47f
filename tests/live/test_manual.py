"""The commands of the README and the manual that need a live switch or lab, each block in namespaces of its own."""

import re
import signal

import pytest
from documentation import FIRST_LAB, FIRST_SWITCH, PAGES, Live, commands_to_run, furnish, treatment_of
from testbed import WEFT, wait_until
from testbed.lab import EXCHANGE_PORT, has_port

LIVE = [block for page in PAGES for block in page.blocks if isinstance(treatment_of(block), Live)]
SCENES = {"interfaces": [], "switch": ["weft run leaf1.yaml"], "lab": ["weft up examples/demo/lab.yaml"]}


class Reader:
    """Types each command into a shell, and where one does not end by itself, goes on as a person would."""

    def __init__(self, bed):
        self.bed, self.box, self.folder = bed, bed.box(), bed.new_folder()
        self.servers, self.background, self.printed = [], [], {}
        for port in ("eth1", "eth2"):
            bed.host(self.box, port)
        bed.environment.pop("WEFT_SOCKET", None)
        bed.environment.update(furnish(self.folder, WEFT))

    def type(self, command):
        # These namespaces make the user root, and a server is waited for here.
        command = re.sub(r"^sudo |^sleep 1; ", "", command)
        assert re.match(r"(build/)?weft |curl --unix-socket ", command), "only weft's own commands are run here"
        # Programs that are not ours leak.
        leaks = "ASAN_OPTIONS=detect_leaks=0" if " -- " in command else ""
        process = self.bed.start(self.box, "bash", "-c", f"cd {self.folder} && {leaks} exec {command.rstrip('&')}")
        if command.endswith("&"):
            process.wait_for(lambda: has_port(process, EXCHANGE_PORT), "the server to listen")
            self.background.append(process)
        elif re.search(r"weft (run|up) ", command) and not re.search(r" --(detach| )", command):
            process.wait_for(lambda: "ready" in process.stdout, "weft to be ready")
            self.servers.append(process)
        elif re.search(r"weft (top|capture)\b", command):
            process.wait_for(lambda: process.stdout if "top" in command else "capturing" in process.stderr, "its start")
            assert process.stop(signal.SIGINT) in (0, -signal.SIGINT)
        else:
            printed = self.printed[command] = process.output(timeout=120)
            assert not printed.startswith('{"error"') and "dropped" not in (printed if "trace" in command else "")

    def leave(self):
        for process in self.background:
            process.output()
        for process in self.servers:
            assert process.stop() == 0
        wait_until(lambda: not any(self.bed.folder.glob("run/*.sock")), "all that was started to have ended")


@pytest.mark.parametrize("block", LIVE, ids=str)
def test_commands_succeed(bed, block):
    reader = Reader(bed)
    for command in SCENES[treatment_of(block).scene] + commands_to_run(block):
        reader.type(command)
    reader.leave()


def commands_of(treatment):
    return [command for page in PAGES for block in page.blocks if treatment_of(block) == treatment
            for command in block.commands]


def test_the_first_live_lab_goes_as_described(bed):
    reader = Reader(bed)
    for command in commands_of(FIRST_LAB):
        reader.type(command)
    reader.leave()
    assert len(re.findall(r"^h[04] .* ib_write_bw ", reader.printed["weft show qps"], re.MULTILINE)) == 2
    assert re.match(r"- (leaf1-h4|h4-leaf1) lost \d+ of", reader.printed["weft show findings"])


def test_the_first_switch_goes_as_described(bed):
    """The page's first command opens a shell, and its other commands are typed into that one shell."""
    shell, *commands = commands_of(FIRST_SWITCH)
    reader = Reader(bed)
    script = "\n".join(commands).replace(" &\n", " >started &\nuntil grep -qs ready started; do sleep 0.05; done\n")
    printed = bed.start(reader.box, *shell.split(), "bash", "-ec", f"cd {reader.folder}\n{script}").output(timeout=60)
    reader.leave()
    assert len(re.findall(r"^ +10 +[0-9a-f:]{17} +(alice|bob) ", printed, re.MULTILINE)) == 2
    assert re.search(r" burst +bob +3 .* 192.168.10.1 > 192.168.10.2", printed), printed
    assert "- ports.bob.speed: 100M\n+ ports.bob.speed: 10M" in printed
