"""Leaves and spines for the EVPN tests. Leaf N is in AS 6500N with VTEP 10.255.0.N, on link 10.0.N.0/31."""

from types import SimpleNamespace

from testbed import wait_until
from testbed.routers import Frr, add_kernel_vni

SPINE_AS = 4200000000


def router(bed, loopback=None):
    namespace = bed.bare_host()
    namespace.sysctl("net.ipv4.ip_forward", 1)
    namespace.sysctl("net.ipv6.conf.all.forwarding", 1)
    if loopback:
        namespace.add_addresses(f"{loopback}/32", device="lo")
    return namespace


def uplink(bed, leaf, spine, number, addresses=()):
    """`addresses` names the ends that are Linux, and so need theirs."""
    bed.cable(leaf, "up0", spine, f"leaf{number}", mtu=1600)
    if "leaf" in addresses:
        leaf.add_addresses(f"10.0.{number}.1/31", device="up0")
    if "spine" in addresses:
        spine.add_addresses(f"10.0.{number}.0/31", device=f"leaf{number}")


def frr_neighbor(name, more=""):
    kind = "" if name[0].isdigit() else " interface"
    return f" neighbor {name}{kind} remote-as external\n" + (f" neighbor {name} {more}\n" if more else "")


def frr_spine(bed, spine, neighbors, more=""):
    return Frr(bed, spine, f"router bgp {SPINE_AS}\n bgp router-id 10.255.0.100\n"
               + "".join(frr_neighbor(name, more) for name in neighbors) + " address-family l2vpn evpn\n"
               + "".join(f"  neighbor {name} activate\n" for name in neighbors))


def frr_leaf(bed, leaf, number, peer, more="", **options):
    return Frr(bed, leaf, f"router bgp 6500{number}\n bgp router-id 10.255.0.{number}\n{frr_neighbor(peer)}"
               f" address-family ipv4 unicast\n  network 10.255.0.{number}/32\n"
               f" address-family l2vpn evpn\n  neighbor {peer} activate\n  advertise-all-vni\n{more}", **options)


def kernel_leaf(bed, number, host_address):
    """A Linux VTEP in VNI 100, and its host."""
    leaf = router(bed, f"10.255.0.{number}")
    bridge = add_kernel_vni(leaf, f"10.255.0.{number}", 100)
    host = bed.host(leaf, "host", host_address)
    leaf.ip(f"link set dev host master {bridge}")
    return leaf, host


def weft_leaf(bed, box, number, *options, numbered=True, ports=("host",), more="", peer="asn: external"):
    address = f", address: 10.0.{number}.1/31" if numbered else ""
    return bed.switch(box, f"""
        loopback: 10.255.0.{number}
        ports: {{up0: {{attach: "af_packet:up0"{address}}},
                {", ".join(f'{port}: {{attach: "af_packet:{port}", vlan: 10}}' for port in ports)}}}
        vlans: {{10: {{vni: 100}}}}
        bgp: {{asn: 6500{number}, peers: {{{f"10.0.{number}.0" if numbered else "up0"}: {{{peer}}}}}}}
        {more}
        """, *options)


def weft_and_frr_under_frr(bed, *options, numbered=True, ports=("host",)):
    """alice -- weft (leaf 1) -- FRR spine -- FRR (leaf 2) -- bob. The spine's FRR is not started."""
    box, spine = bed.box(), router(bed)
    hosts = [bed.host(box, port, f"192.168.0.{1 + 10 * index}/24") for index, port in enumerate(ports)]
    leaf, bob = kernel_leaf(bed, 2, "192.168.0.2/24")
    uplink(bed, box, spine, 1, ["spine"] if numbered else [])
    uplink(bed, leaf, spine, 2, ["leaf", "spine"] if numbered else [])
    neighbors = ["10.0.1.1", "10.0.2.1"] if numbered else ["leaf1", "leaf2"]
    return SimpleNamespace(box=box, spine=spine, leaf=leaf, alice=hosts[0], hosts=hosts, bob=bob,
                           frr=frr_leaf(bed, leaf, 2, "10.0.2.0" if numbered else "up0"),
                           switch=weft_leaf(bed, box, 1, *options, numbered=numbered, ports=ports),
                           start_spine=lambda: frr_spine(bed, spine, neighbors))


def peers(switch):
    return switch.show("bgp")["peers"]


def wait_for_sessions(switch):
    wait_until(lambda: all(peer["state"] == "established" for peer in peers(switch)), "BGP to come up")


def place_of(switch, mac):
    return next((entry.get("port") or entry["vtep"] for entry in switch.show("macs") if entry["mac"] == mac), None)


def kernel_vtep_of(leaf, mac):
    """FRR leaves the tunnel's entry behind when a host comes home, so the bridge's must be there too."""
    lines = leaf.run("bridge fdb show dev vx100").splitlines()
    if not any(line.startswith(mac) and "master" in line for line in lines):
        return None
    return next((line.split()[2] for line in lines if line.startswith(f"{mac} dst")), None)
