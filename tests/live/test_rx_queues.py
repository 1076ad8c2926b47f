"""Ports with several receive queues, each read by a worker of its own."""

import contextlib
import os
import struct

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapReader, RawPcapWriter
from testbed import wait_until
from traffic import LOSSLESS_TOS, assert_both_ways
from wire import PCAP_ETHERNET

pytestmark = pytest.mark.multiworker

SINK = "02:00:00:00:00:99"
FRAMES = 900  # for each queue, and fewer than a virtio ring holds
HEADERS = bytes(Ether(src="02:00:00:00:00:01", dst=SINK) / IP(src="10.0.0.1", dst="10.0.0.2", tos=LOSSLESS_TOS)
                / UDP(chksum=0) / bytes(1000))[:42]
LABEL = struct.Struct("!HH996x")


def flows_as_devargs(bed, count):
    """DPDK's pcap driver reads each file into a queue of its own."""
    paths = [bed.folder / f"flow{flow}.pcap" for flow in range(count)]
    for flow, path in enumerate(paths):
        with RawPcapWriter(str(path), linktype=PCAP_ETHERNET) as writer:
            for number in range(FRAMES):
                writer.write(HEADERS + LABEL.pack(flow, number))
    return ",".join(f"rx_pcap={path}" for path in paths)


def switch_with(bed, source, *, workers, buffer=""):
    return bed.switch(bed.box(), f"""
        qos: {{{buffer}}}
        ports:
          source: {{{source}, vlan: 10}}
          sink: {{attach: "dpdk:net_pcap1,tx_pcap={bed.folder}/sink.pcap", vlan: 10, speed: 100M}}
        vlans: {{10: {{macs: {{"{SINK}": sink}}}}}}
        """, "--workers", workers)


def assert_all_arrive_in_order(bed, switch, flows):
    wait_until(lambda: switch.priority("sink")["tx_frames"] + switch.show("counters")["totals"]["dropped"]
               == flows * FRAMES, "every frame's end")
    assert switch.show("drops") == []
    wait_until(lambda: not any(queue["ingress_bytes"] or queue["pausing"] for queue in switch.show("queues")),
               "every charge to be refunded")
    assert bed.stop(switch) == 0
    with contextlib.closing(RawPcapReader(str(bed.folder / "sink.pcap"))) as reader:
        labels = [LABEL.unpack(frame[len(HEADERS):]) for frame, _ in reader]
    for flow in range(flows):
        assert [number for label, number in labels if label == flow] == list(range(FRAMES))


def test_each_queue_of_a_dpdk_port_has_a_worker(bed):
    switch = switch_with(bed, f'attach: "dpdk:net_pcap0,{flows_as_devargs(bed, 3)}", rx_queues: 3', workers=3,
                         buffer="buffer: 100MB")
    wait_until(lambda: switch.port("source")["rx_frames"] == 3 * FRAMES, "the files to be read")
    assert switch.port("source")["rx_queues"] == [{"worker": worker, "rx_frames": FRAMES} for worker in range(3)]
    assert_all_arrive_in_order(bed, switch, 3)


@pytest.mark.parametrize("workers, by_queue", [(1, [4]), (3, [2, 1, 1])], ids=["one_worker", "three_workers"])
def test_a_guest_with_more_queues_than_workers_is_paused_and_loses_nothing(bed, workers, by_queue):
    socket = bed.folder / "guest.sock"
    switch = switch_with(bed, f'attach: "vhost:{socket}", rx_queues: 3, speed: 100M', workers=workers)
    bed.start(bed.box(), "dpdk-testpmd", "--lcores", "(0,1)@" + str(min(os.sched_getaffinity(0))), "--no-pci",
              "--no-huge", "-m", 256, "--no-shconf", "--no-telemetry",
              "--vdev", f"net_pcap0,{flows_as_devargs(bed, 4)}",
              "--vdev", f"net_virtio_user0,path={socket},queues=4,queue_size=1024", "--",
              "--rxq=4", "--txq=4", "--txd=1024", "--total-num-mbufs=16384", "--no-flush-rx", "--no-mlockall",
              "--stats-period=3600")
    wait_until(lambda: switch.port("source")["rx_frames"] == 4 * FRAMES, "the guest's rings to be read")
    assert [queue["rx_frames"] for queue in switch.port("source")["rx_queues"]] == [FRAMES * n for n in by_queue]
    assert switch.priority("source")["pauses_sent"] > 0
    assert_all_arrive_in_order(bed, switch, 4)


def test_a_device_with_too_few_queues_uses_those_that_it_has(bed):
    switch = switch_with(bed, f'attach: "dpdk:net_pcap0,{flows_as_devargs(bed, 1)}", rx_queues: 2', workers=2,
                         buffer="buffer: 100MB")
    assert "rx_queues is 2 but the device has 1" in switch.process.stderr
    assert_all_arrive_in_order(bed, switch, 1)


def test_a_virtio_port_falls_back_to_the_one_queue_of_its_back_end(bed):
    socket, box = bed.folder / "link.sock", bed.box()
    hosts = [bed.host(box, f"host{number}", f"10.0.0.{number}/24") for number in (1, 2)]
    for number, link in ((1, f'"vhost:{socket}"'), (2, f'"virtio:{socket}", rx_queues: 2')):
        bed.switch(box, f"""
            ports:
              host: {{attach: "af_packet:host{number}", vlan: 10}}
              link: {{attach: {link}, vlan: 10}}
            """, "--workers", 2)
    hosts[0].wait_to_reach("10.0.0.2")
    assert_both_ways(hosts[0], "10.0.0.1", hosts[1], "10.0.0.2", 1400)
