"""Moves this program into namespaces of its own, so that the kernel cleans up after it however it ends."""

import ctypes
import os
import signal
import sys
from pathlib import Path

from .process import TestbedError

CLONE_NEWNS = 0x0002_0000
CLONE_NEWUSER = 0x1000_0000
CLONE_NEWPID = 0x2000_0000
CLONE_NEWNET = 0x4000_0000
MS_NOSUID_NODEV_NOEXEC = 0xe
MS_REC_PRIVATE = 0x4_4000
PR_SET_PDEATHSIG = 1

# A private tmpfs covers this folder. Covering /tmp would hide a checkout there, and a lab's hosts cannot see
# the machine's /dev/shm, nor FRR its /run.
SCRATCH = Path("/var/opt")

_libc = ctypes.CDLL(None, use_errno=True)


def call_libc(function: str, *arguments: int | bytes | None) -> None:
    if getattr(_libc, function)(*arguments) != 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


def is_isolated() -> bool:
    return os.getpid() == 1 and "WEFT_TESTBED" in os.environ


def isolate() -> None:
    """Returns in a child that is process 1 of new PID, mount and network namespaces. Call it before any thread starts.

    The original process only waits and passes on the exit status. If it is killed, so is everything inside.
    A process that is isolated already stays where it is.
    """
    if is_isolated():
        return
    sys.stdout.flush()
    try:
        _unshare()
        if child := os.fork():
            _wait_and_exit(child)
        call_libc("prctl", PR_SET_PDEATHSIG, signal.SIGKILL)
        call_libc("mount", None, b"/", None, MS_REC_PRIVATE, None)
        call_libc("mount", b"proc", b"/proc", b"proc", MS_NOSUID_NODEV_NOEXEC, None)
        call_libc("mount", b"tmpfs", bytes(SCRATCH), b"tmpfs", 0, None)
    except OSError as error:
        raise TestbedError(f"cannot make private namespaces ({error.strerror}). Allow unprivileged user namespaces, "
                           "or run as root; a container needs --privileged") from error
    os.environ["WEFT_TESTBED"] = str(SCRATCH)
    os.environ["PATH"] += ":/usr/sbin:/sbin"


def _unshare() -> None:
    namespaces = CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET
    try:
        call_libc("unshare", namespaces)
    except PermissionError:
        user, group = os.geteuid(), os.getegid()
        call_libc("unshare", namespaces | CLONE_NEWUSER)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"0 {user} 1")
        Path("/proc/self/gid_map").write_text(f"0 {group} 1")


def _wait_and_exit(child: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # dying takes the child along, with nothing to tidy
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    os._exit(status if status >= 0 else 128 - status)
