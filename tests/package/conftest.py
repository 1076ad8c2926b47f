"""The packages that ./dev package built, in clean Debian 12 roots. Only apt is given the machine's network."""

import os
import shutil

import pytest
from roots import CHECKOUT, Root
from testbed import Namespace, Testbed, isolate
from testbed.guest_image import fetch_kernel

MACHINES_NETWORK = pytest.StashKey[Namespace]()


def pytest_configure(config):
    if os.geteuid() == 0:
        fetch_kernel()
        config.stash[MACHINES_NETWORK] = Namespace(os.getpid())
        isolate()


@pytest.fixture(scope="session", autouse=True)
def online(request):
    """A context in which apt reaches its mirrors."""
    if MACHINES_NETWORK not in request.config.stash:
        pytest.skip("debootstrap needs root")
    return request.config.stash[MACHINES_NETWORK].entered


@pytest.fixture(scope="session")
def scratch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("roots")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def packages():
    """Each architecture's file."""
    files = {file.stem.split("_")[-1]: file for file in CHECKOUT.glob("build/package/weft_*.deb")}
    assert files.keys() == {"amd64", "arm64"}, "run ./dev package"
    return files


@pytest.fixture(scope="session")
def installed(online, scratch, packages):
    """It has the package, what that depends on, perftest, ss, and the user alice."""
    with online():
        root = Root.clean(scratch / "installed")
        root.install(packages["amd64"], "perftest", "iproute2")
    root.run("useradd --create-home alice")
    return root


@pytest.fixture
def bed():
    with Testbed() as testbed:
        yield testbed
        for process in testbed.processes:  # pytest shows this when the test fails
            print(f"output of {process.command[-3:]}:\n{process.stdout}{process.stderr}")
