"""A port with `dcqcn` on the CPU's clock. Tests on the virtual clock check the exact figures."""

from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from testbed import wait_until
from topologies import ALICE, BOB, bridged
from wire import Wire


def test_a_mark_slows_the_flow_and_every_frame_arrives_in_order(bed, workers):
    net = bridged(bed, *workers, config="""
        ports:
          alice: {attach: "af_packet:alice", vlan: 10, dcqcn: {max_rate: 8M, rate_timer: 1000s}}
          bob: {attach: "af_packet:bob", vlan: 10, dcqcn: true}
        """)
    alice, bob = Wire(bed, net.alice), Wire(bed, net.bob)
    link = Ether(src=net.alice.link()["address"], dst=net.bob.link()["address"])
    bob.send(Ether(src=link.dst, dst=link.src) / IP(src=BOB, dst=ALICE) / UDP() / b"hello")
    alice.wait_for(b"hello")
    payload = b"RoCE" * 250

    def send(psn, tos):
        return bytes(link / IP(src=ALICE, dst=BOB, tos=tos) / UDP(sport=0xC001, dport=4791, chksum=0)
                     / BTH(opcode=4, dqpn=0x22, psn=psn) / payload)

    backlog = [send(psn, tos=0) for psn in range(1, 100)]
    alice.send(send(0, tos=3))
    [flow] = wait_until(lambda: [flow for flow in net.switch.show("flows") if flow["cnps"]], "the flow to be cut")
    assert {"port": "alice", "source": ALICE, "dest_qp": 0x22, "rate_bps": 4_000_000}.items() <= flow.items()
    assert "4,000,000" in net.switch.table("flows")

    for frame in backlog:
        alice.send(frame)

    def arrived():
        return [bytes(frame) for frame in bob.holding(payload)]

    wait_until(lambda: len(arrived()) == 100, "the paced frames")
    assert arrived()[1:] == [send(psn, tos=0x6A) for psn in range(1, 100)]
    counters = net.switch.show("counters")["ports"]
    assert counters["alice"]["dcqcn"]["frames_paced"] > 0
    assert counters["bob"]["priorities"]["3"]["cnps_sent"] == 1
    assert "DCQCN PORT" in net.switch.table("counters")
