"""The kernel of the switch's machine neither hears, answers nor speaks on a port, and has its interface back after."""

import signal
import socket
from types import SimpleNamespace

import pytest
from testbed import WEFT
from topologies import wait_for_link
from traffic import kernel_counter

MACHINE, MACHINE6, TENANT, TENANT6, GATEWAY = "10.5.0.9", "fe80::9", "10.5.0.2", "fe80::2", "10.5.0.1"
ATTACHMENTS = ["af_packet:tenant", "af_packet:enp0s9", "dpdk:net_af_packet0,iface=tenant",
               "dpdk:net_pcap0,rx_iface=tenant,tx_iface=tenant"]


def cable_tenant(bed, box):
    tenant = bed.host(box, "tenant", f"{TENANT}/24", f"{TENANT6}/64")
    box.add_addresses(f"{MACHINE}/24", f"{MACHINE6}/64", device="tenant")
    box.ip("link property add dev tenant altname enp0s9")
    return tenant


@pytest.fixture
def net(bed):
    box = bed.bare_host()
    return SimpleNamespace(box=box, tenant=cable_tenant(bed, box))


def config(attach):
    return f"""
        ports:
          tenant: {{attach: "{attach}", vlan: 10}}
          other: {{attach: "vhost:other.sock", vlan: 10}}
        vlans: {{10: {{gateway: {GATEWAY}/24}}}}
        """


def datagrams_that_cross(net):
    """Of one in each family to the machine, and of the same from it."""
    def unclaimed(host):
        return kernel_counter(host, "UdpNoPorts") + kernel_counter(host, "Udp6NoPorts")

    before = unclaimed(net.box), unclaimed(net.tenant)
    for sender, device, far_end, addresses in ((net.tenant, "eth0", net.box.link("tenant"), (MACHINE, MACHINE6)),
                                               (net.box, "tenant", net.tenant.link(), (TENANT, TENANT6))):
        for family, address in zip((socket.AF_INET, socket.AF_INET6), addresses):
            # Sending must not depend on an answer.
            sender.ip(f"neighbour replace {address} lladdr {far_end['address']} dev {device}")
            with sender.open_socket(family, socket.SOCK_DGRAM) as udp:
                udp.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, device.encode())
                udp.sendto(b"hello", (address, 9))
    return unclaimed(net.box) - before[0], unclaimed(net.tenant) - before[1]


def assert_only_weft_is_there(net):
    net.tenant.wait_to_reach(GATEWAY)
    assert datagrams_that_cross(net) == (0, 0)


def state_of(box):
    return box.run("ip -details address show dev tenant") + box.run("tc qdisc show dev tenant")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
@pytest.mark.parametrize("attach", ATTACHMENTS, ids=["af_packet", "altname", "dpdk", "pcap"])
def test_the_kernel_is_kept_off_a_port_until_weft_ends(bed, net, attach, ending):
    assert datagrams_that_cross(net) == (2, 2)
    before = state_of(net.box)
    switch = bed.switch(net.box, config(attach))
    assert_only_weft_is_there(net)

    bed.stop(switch, ending)
    assert datagrams_that_cross(net) == (2, 2)
    assert state_of(net.box) == before


def test_the_kernel_does_not_answer_arp_for_an_address_of_its_own(bed, net):
    switch = bed.switch(net.box, config(ATTACHMENTS[0]))
    net.tenant.ping(MACHINE, wait=0.1)
    assert "lladdr" not in net.tenant.run(f"ip neighbour show {MACHINE}")
    assert f"tenant has the machine's address {MACHINE}" in switch.process.stderr


def test_the_kernel_has_a_port_back_once_it_is_removed(bed, net):
    switch = bed.switch(net.box, config(ATTACHMENTS[0]))
    switch.command("config", "apply", "--set", "ports.tenant.attach=af_packet:tenant,gro")
    assert_only_weft_is_there(net)
    switch.command("config", "apply", "--unset", "ports.tenant")
    assert datagrams_that_cross(net) == (2, 2)

    # The second port fails once the first is open.
    switch.command("config", "apply", "--set", "ports.tenant={attach: 'af_packet:tenant', vlan: 10}",
                   "--set", "ports.bad={attach: 'af_packet:lo', vlan: 10}", status=2)
    assert datagrams_that_cross(net) == (2, 2)
    switch.command("config", "apply")
    assert_only_weft_is_there(net)


def test_the_kernel_is_kept_off_an_interface_that_is_made_again(bed, net):
    switch = bed.switch(net.box, config(ATTACHMENTS[0]))
    net.box.ip("link delete dev tenant")
    wait_for_link(switch, "tenant", "down")
    net.tenant = cable_tenant(bed, net.box)
    assert_only_weft_is_there(net)


def test_it_does_not_start_where_it_cannot_keep_the_kernel_off(bed, net):
    weft = bed.start(net.box, "setpriv", "--bounding-set", "-net_admin", WEFT, "run",
                     bed.write_config(config(ATTACHMENTS[0])))
    assert weft.wait() == 2 and "needs CAP_NET_ADMIN" in weft.stderr and "af_packet:tenant,shared" in weft.stderr


def test_a_shared_port_leaves_the_kernel_on_it_and_needs_no_more_than_cap_net_raw(bed, net):
    bed.switch(net.box, config("af_packet:tenant,gro,shared"),
               program=("setpriv", "--bounding-set", "-net_admin", WEFT))
    net.tenant.wait_to_reach(GATEWAY)
    assert datagrams_that_cross(net) == (2, 2)
