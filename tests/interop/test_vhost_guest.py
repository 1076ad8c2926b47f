"""weft serves a QEMU guest, with Linux's own virtio-net driver, over vhost-user."""

import signal

import echo
import pytest
from testbed import wait_until
from testbed.virtio import VhostGuest, linux_image

HOST, GUEST = "192.168.0.1", "192.168.0.2"


@pytest.fixture(scope="module")
def image():
    return linux_image()


class Network:
    """A host and a guest, with a switch between them."""

    def __init__(self, bed, image, weft_is="server", rings="split"):
        self._bed, self._image, self._box = bed, image, bed.box()
        self._socket, self._client, self._packed = bed.folder / "vm.sock", weft_is == "client", rings == "packed"
        self.host = bed.host(self._box, "host", f"{HOST}/24", mtu=9000)
        self.start_switch()
        self.boot_guest()

    def start_switch(self):
        self.switch = self._bed.switch(self._box, f"""
            ports:
              host: {{attach: "af_packet:host", vlan: 10}}
              guest: {{attach: "vhost:{self._socket}{',client' * self._client}", vlan: 10}}
            """)

    def boot_guest(self):
        self.guest = VhostGuest(self._bed, self._box, self._image, self._socket, self._client, self._packed)
        self.guest.wait_until_ready()
        self.set_up_guest()

    def set_up_guest(self):
        self.guest.run(f"ip address add {GUEST}/24 dev eth0 && ip link set eth0 mtu 9000 up")
        self.guest.wait_to_reach(HOST)

    def connect(self):
        self.guest.start(echo.SERVER)
        return echo.connect(self.host, GUEST)

    def wait_for_link(self, state):
        wait_until(lambda: self.switch.port("guest")["link"] == state, f"the guest's link to be {state}")


@pytest.mark.parametrize("rings", ["split", "packed"])
def test_ping_and_tcp_reach_a_guest(bed, image, rings):
    network = Network(bed, image, rings=rings)

    assert network.host.round_trips(GUEST, "-M do -s 8972")  # a frame that takes several of the guest's buffers
    with network.connect() as connection:
        echo.assert_echoes(connection)
    assert network.switch.port("guest")["link"] == "up"
    assert set(network.switch.show("counters")["drops"]) <= {"link_down", "nowhere_to_flood"}  # while the guest boots


@pytest.mark.parametrize("weft_is", ["server", "client"])
def test_a_connection_outlives_the_switch(bed, image, weft_is):
    network = Network(bed, image, weft_is)
    with network.connect() as connection:
        echo.assert_echoes(connection)
        for ending, status in ((signal.SIGTERM, 0), (signal.SIGKILL, -signal.SIGKILL)):
            assert bed.stop(network.switch, ending) == status
            network.start_switch()
            network.host.wait_to_reach(GUEST)
            echo.assert_echoes(connection)


def test_a_guest_comes_back_after_reloading_its_driver_and_after_being_killed(bed, image):
    network = Network(bed, image)

    network.guest.run("rmmod virtio_net")
    network.wait_for_link("down")
    network.guest.run("insmod /modules/virtio_net.ko")
    network.set_up_guest()

    network.guest.process.stop(signal.SIGKILL)
    network.wait_for_link("down")
    network.boot_guest()
    with network.connect() as connection:
        echo.assert_echoes(connection)
