"""usage: isolated.py PROGRAM [ARGUMENT...]

Runs a program as process 1 of new PID, mount and network namespaces.
"""

import os
import sys

from testbed import isolate

if __name__ == "__main__":
    isolate()
    os.execv(sys.argv[1], sys.argv[1:])
