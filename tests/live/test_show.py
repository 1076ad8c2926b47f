from testbed import wait_until
from topologies import ALICE, BOB, bridged
from traffic import LOSSLESS_PING, assert_ping, assert_tcp


def test_every_topic_shows_as_a_table_and_as_json(bed):
    net = bridged(bed, config="""
        name: shown
        ports:
          alice: {attach: "af_packet:alice", vlan: 10}
          bob: {attach: "af_packet:bob", vlan: 10, speed: 100M}
        vlans:
          10: {gateway: 192.168.0.254/24}
        routes:
          10.9.0.0/16: [192.168.0.2]
        """)
    switch, alice_mac = net.switch, net.alice.link()["address"]
    net.alice.ip("route add default via 192.168.0.254")
    assert len(net.alice.round_trips(BOB, f"-c 3 -i 0.02 -w 20 {LOSSLESS_PING}")) >= 3
    assert_ping(net.alice, "192.168.0.254")
    net.alice.ping("172.16.0.1", wait=0.1)
    wait_until(lambda: switch.drops("no_route"), "the drop to be counted")

    for topic, word in {"counters": "alice", "ports": "af_packet:bob", "queues": "bob", "drops": "no_route",
                        "macs": alice_mac, "routes": "10.9.0.0/16", "neighbors": ALICE, "config": "shown"}.items():
        assert word in switch.table(topic), topic
        assert word in str(switch.show(topic)), topic
        assert switch.table(topic) != switch.table(topic, "--json"), topic

    assert {"attach": "af_packet:bob", "link": "up", "mtu": 1500}.items() <= switch.port("bob").items()
    assert any({"vlan": 10, "mac": alice_mac, "port": "alice"}.items() <= mac.items() for mac in switch.show("macs"))
    assert ("bob", 3) in [(queue["port"], queue["priority"]) for queue in switch.show("queues")]
    [drop] = [drop for drop in switch.show("drops") if drop["reason"] == "no_route"]
    assert (drop["port"], drop["frames"]) == ("alice", 1) and drop["explanation"]
    priorities = switch.show("counters")["ports"]["bob"]["priorities"]
    assert sorted(priorities) == list("01234567")
    assert priorities["3"]["tx_frames"] >= 3


def test_counters_add_up_and_agree_with_the_hosts(bed, workers):
    net = bridged(bed, *workers)
    assert_tcp(net.alice, net.bob, BOB)

    def settled_counters():
        counters = net.switch.show("counters")
        seen_by_bob = int(net.bob.run("grep eth0: /proc/net/dev").split()[2])
        settled = counters["totals"]["in_flight"] == 0 and counters["ports"]["bob"]["tx_frames"] == seen_by_bob
        return counters if settled else None

    counters = wait_until(settled_counters, "bob to have received all that weft sent him")
    totals, ports = counters["totals"], counters["ports"].values()
    assert counters["ports"]["bob"]["tx_bytes"] > 1_000_000
    assert totals["sent"] == sum(port["tx_frames"] for port in ports)
    assert totals["dropped"] == sum(counters["drops"].values())
    assert (totals["received"] + totals["generated"] + totals["copied"]
            == totals["sent"] + totals["consumed"] + totals["dropped"])
