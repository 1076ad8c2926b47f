"""Linux hosts and live weft switches in private namespaces, for the demo, the live tests and the benchmarks."""

from .isolation import isolate
from .namespace import Namespace
from .process import Process, TestbedError, wait_until
from .switch import WEFT, Switch
from .testbed import Testbed

__all__ = ["WEFT", "Namespace", "Process", "Switch", "Testbed", "TestbedError", "isolate", "wait_until"]
