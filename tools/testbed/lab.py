"""A live lab, seen as its user sees it. It needs no isolation, since `weft up` makes namespaces of its own."""

import contextlib
import json
import os
import shutil
import signal
import tempfile
import textwrap
from pathlib import Path
from typing import Any

from .process import PATIENCE, Process
from .switch import WEFT, Switch

EXCHANGE_PORT = 18515  # where perftest and the pingpong programs meet


class Lab(contextlib.ExitStack):
    """Runs `weft up` on a file, or on the text of one, until the `with` block ends.

    `program` is the weft to run. With `user`, the lab and all that runs on it belong to that user id.
    """

    def __init__(self, config: str | Path, *options: object, program: Path = WEFT, user: int | None = None) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="weft-lab-")))
        self.socket = self.folder / "lab.sock"
        self.environment = {**os.environ, "LC_ALL": "C", "WEFT_SOCKET": str(self.socket),
                            "WEFT_STATE_DIR": str(self.folder / "state")}
        self.processes: list[Process] = []
        self.user = user
        self._command: list[object] = [program] if user is None else self._hand_over(program, user)
        if isinstance(config, str):
            text, config = config, self.folder / "lab.yaml"
            config.write_text(textwrap.dedent(text))
        try:
            self.process = self.weft("up", config, "--socket", self.socket, *options)
            self.server = Switch(self.process, self.socket)
            self.server.wait_until_ready()
        except BaseException:
            self.close()
            raise
        # Programs that are not ours leak.
        self.environment["ASAN_OPTIONS"] = "detect_leaks=0"

    def _hand_over(self, program: Path, user: int) -> list[object]:
        """Gives the user the lab's folder and a copy of weft there, and returns the command that runs it."""
        for file in (program, program.with_name("libweft-verbs.so")):
            shutil.copy(file, self.folder)
        os.chown(self.folder, user, user)
        return [*as_user(user), "env", "-C", self.folder, f"HOME={self.folder}", self.folder / program.name]

    def weft(self, *arguments: object) -> Process:
        process = Process([*self._command, *arguments], Path(tempfile.mkdtemp(dir=self.folder)), self.environment)
        self.callback(process.stop, signal.SIGKILL)
        self.processes.append(process)
        return process

    def start(self, host: str, *command: object) -> Process:
        return self.weft("exec", host, "--", *command)

    def run(self, host: str, *command: object, timeout: float = PATIENCE) -> str:
        """What a command that succeeds prints."""
        return self.start(host, *command).output(timeout)

    def serve(self, host: str, *command: object, port: int = EXCHANGE_PORT) -> Process:
        """Starts a server, and waits until it has the port: TCP's, or rdma_cm's."""
        server = self.start(host, *command)
        server.wait_for(lambda: has_port(server, port), f"a server on port {port}")
        return server

    def fault(self, link: str, *effects: str) -> None:
        self.weft("fault", link, *effects).output()

    def table(self, topic: str, *options: str) -> str:
        return self.server.table(topic, *options)

    def show(self, topic: str, *options: str) -> Any:
        return json.loads(self.table(topic, "--json", *options))

    def drops(self, reason: str) -> int:
        return int(self.show("counters")["drops"].get(reason, 0))

    def host(self, name: str) -> Any:
        return {host["name"]: host for host in self.show("hosts")}[name]

    def down(self) -> None:
        """Ends it as a user would, which is when its captures are finished and sanitisers report."""
        self.weft("down").output()
        self.process.output()


def as_user(user: int) -> list[str]:
    return ["setpriv", "--reuid", str(user), "--regid", str(user), "--clear-groups"]


def has_port(server: Process, port: int) -> bool:
    """Reads the tables of the server's network namespace, once it has left this one."""
    listening, service_spaces = "0A", (0x106, 0x111)
    try:
        if os.path.samefile(f"/proc/{server.pid}/ns/net", "/proc/thread-self/ns/net"):
            return False
        tables = Path(f"/proc/{server.pid}/net")
        rows = [line.split() for table in tables.glob("tcp*") for line in table.read_text().splitlines()]
        claims = (tables / "unix").read_text()
    except OSError:
        return False
    return (any(row[1].endswith(f":{port:04X}") and row[3] == listening for row in rows)
            or any(f"@weft/service/{space << 16 | port}/" in claims for space in service_spaces))
