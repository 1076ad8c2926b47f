"""Linux hosts and live weft switches in private namespaces, for the demo, the live tests and the benchmarks."""

from .isolation import isolate
from .lab import Lab
from .namespace import Namespace
from .process import Process, TestbedError, wait_until
from .switch import WEFT, Switch
from .testbed import Testbed

__all__ = ["WEFT", "Lab", "Namespace", "Process", "Switch", "Testbed", "TestbedError", "isolate", "wait_until"]
