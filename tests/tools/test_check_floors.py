from pathlib import Path

import pytest
from check_floors import problems


@pytest.mark.parametrize("path, line", [
    ("qos/queue.hpp", '#include "qos/shaper.hpp"'),
    ("qos/queue.hpp", '#include "base/units.hpp"'),
    ("packet/pool.cpp", "#include <rte_mbuf.h>"),
    ("net/address.cpp", "#include <net/if.h>"),
    ("dataplane/worker.cpp", "#include <spdlog/spdlog.h>"),
    ("dataplane/worker.cpp", "auto now = rte_rdtsc();"),
    ("qos/shaper.cpp", "return wire_time(0);  // not steady_clock::now()"),
    ("qos/shaper.cpp", '/* #include "cli/run.hpp" */'),
    ("tests/qos/shaper_test.cpp", '#include "cli/run.hpp"'),
])
def test_allowed(path, line):
    assert list(problems(Path(path), line)) == []


@pytest.mark.parametrize("path, line, complaint", [
    ("base/units.hpp", '#include "qos/queue.hpp"', "may not include qos/"),
    ("base/units.hpp", "#include <qos/queue.hpp>", "may not include qos/"),
    ("qos/queue.hpp", '#include "vtep/vni.hpp"', "may not include vtep/"),
    ("qos/queue.hpp", '#include "net/../cli/run.hpp"', "from the root"),
    ("qos/queue.hpp", '#include "shaper.hpp"', "from the root"),
    ("verbs/device.cpp", '#include "packet/pool.hpp"', "only base/, net/, os/ and transport/"),
    ("pipeline/shard.cpp", '#include "os/clock.hpp"', "may not include os/"),
    ("net/checksum.cpp", "#include <rte_ip.h>", "DPDK"),
    ("pipeline/bridge.cpp", "#include <spdlog/spdlog.h>", "may not log"),
    ("pipeline/bridge.cpp", "auto now = std::chrono::steady_clock::now();", "clock"),
    ("qos/shaper.cpp", "auto now = rte_rdtsc();", "clock"),
])
def test_refused_with_file_and_line(path, line, complaint):
    [problem] = problems(Path(path), f"/* two\nlines */\n{line}\n")
    assert problem.startswith(f"{path}:3: ")
    assert complaint in problem


def test_a_new_folder_must_be_given_a_floor():
    [problem] = problems(Path("util/misc.hpp"), "")
    assert "no floor" in problem
