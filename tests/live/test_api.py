"""The HTTP API, its metrics, and the commands that watch through it."""

import contextlib
import http.client
import json
import subprocess
import threading
from urllib.parse import quote

import pytest
from api import ROOT, SPEC, ask, assert_as_specified, connect
from labs import FABRIC, assert_perftest
from testbed import WEFT, wait_until
from topologies import ALICE, BOB, bridged

PORT = 9470
TOKEN = "0123456789abcdef"
FAULT = {"target": "leaf0-spine0", "effects": ["loss=1%"]}
EVPN = FABRIC + "routing: bgp\ntenants: {red: {hosts: all}}\n"


def status_of(place, data):
    with connect(place) as client:
        client.sendall(data)
        return int(client.recv(100).split()[1])


def assert_promtool_accepts(text):
    done = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


@pytest.fixture
def listening(bed, up):
    """Starts a lab that listens in a namespace of its own."""
    def start(config, *options):
        place = bed.bare_host()
        with place.entered():
            return up(config, "--listen", PORT, *options), (place, PORT)
    return start


def test_a_switch_answers_as_specified(bed, workers):
    net = bridged(bed, *workers)
    net.alice.wait_to_reach(BOB)
    for path, methods in SPEC["paths"].items():
        if "tags" in methods.get("get", {}):
            assert ask(net.switch.socket, path)[0] == 404
        elif "get" in methods:
            assert_as_specified(net.switch.socket, path)
    question = {"port": "alice", "source": ALICE, "destination": BOB, "destination_mac": net.bob.link()["address"]}
    assert assert_as_specified(net.switch.socket, "/v1/trace", question)[0]["out"] == "bob"
    assert_promtool_accepts(ask(net.switch.socket, "/metrics")[1])
    assert "LISTEN" not in net.box.run("ss -lnt")


def test_a_lab_answers_as_specified(up):
    lab = up(EVPN)
    lab.run("h0", "ping", "-c", 1, "-w", 25, "h3")
    lab.fault("h2", "delay=1us")
    assert_perftest(lab, "ib_write_bw", iterations=5)
    for path, methods in SPEC["paths"].items():
        for query in ["", "?switch=leaf0"][:1 + ("parameters" in methods["get"])] if "get" in methods else []:
            assert_as_specified(lab.socket, path, query=query)
    assert assert_as_specified(lab.socket, "/v1/fault", FAULT)["link"] == "leaf0-spine0"
    assert_promtool_accepts(ask(lab.socket, "/metrics")[1])
    assert status_of(lab.socket, b"GET /v1/switch HTTP/1.0\r\n\r\n") == 404


def test_a_trace_follows_a_frame_across_a_lab(up):
    lab = up(EVPN)
    lab.run("h0", "ping", "-c", 1, "-w", 25, "h3")
    first, spine, last = json.loads(lab.weft("trace", "h0", "--dst", "h3", "--json").output())
    assert (first["switch"], first["out"], spine["out"], last["out"]) == ("leaf0", spine["switch"], "leaf1", "h3")
    assert "decapsulate" in [decision["stage"] for decision in last["decisions"]]
    lab.fault(f"leaf0-{spine['switch']}", "down")
    wait_until(lambda: spine["switch"] not in lab.weft("trace", "h0", "--dst", "h3").output(), "another way")
    lab.fault("h0", "down")
    wait_until(lambda: "link_down" in lab.weft("trace", "h0", "--dst", "h1").output(), "the frame to go nowhere")


def test_tcp_is_read_only_without_the_token(listening, tmp_path):
    _, tcp = listening(FABRIC)
    assert [ask(tcp, "/v1/ports")[0], ask(tcp, "/v1/fault", FAULT)[0], ask(tcp, "/v1/fault", FAULT, TOKEN)[0]] == [
        200, 403, 403]
    guarded = [path for path, methods in SPEC["paths"].items() if "post" in methods and path != "/v1/trace"]
    assert {ask(tcp, path, {})[0] for path in guarded} == {403}
    (tmp_path / "token").write_text(f"\ufeff{TOKEN}\r\n")
    _, tcp = listening(FABRIC, "--token-file", tmp_path / "token")
    assert [ask(tcp, "/v1/fault", FAULT, token)[0] for token in (None, TOKEN[:-1], TOKEN * 2, TOKEN)] == [
        401, 401, 401, 200]


def test_prometheus_scrapes_it_and_every_panel_has_data(bed, listening):
    lab, (place, _) = listening(EVPN + "hosts: {congestion: none}\nswitches: {qos: {priorities: {3: {xoff: 20KB}}}}\n"
                                "nodes: {leaf1: {ports: {h2: {loss: 50%}}}}\nfaults: [{link: leaf1-h3, speed: 10M}]\n")
    folder = bed.new_folder()
    (folder / "config").write_text(json.dumps({"scrape_configs": [
        {"job_name": "weft", "scrape_interval": "200ms", "static_configs": [{"targets": [f"127.0.0.1:{PORT}"]}]}]}))
    prometheus = bed.start(place, "prometheus", f"--config.file={folder}/config", f"--storage.tsdb.path={folder}/data",
                           "--web.listen-address=127.0.0.1:9090")
    lab.start("h0", "ping", "-i", 0.2, "h2")
    lab.start("h0", "ping", "-i", 0.2, "-s", 60000, "-Q", 0x6a, "h3")
    prometheus.wait_for(lambda: "ready to receive" in prometheus.stderr, "Prometheus")
    for panel in json.loads((ROOT / "examples/grafana.json").read_text())["panels"]:
        query = panel["targets"][0]["expr"].replace("$switch", ".*").replace("$__rate_interval", "10s")
        target = f"/api/v1/query?query={quote(query)}"
        wait_until(lambda: ask((place, 9090), target)[1]["data"]["result"], panel["title"])


def test_bad_requests_are_refused_with_a_reason(bed):
    path = bridged(bed).switch.socket
    assert status_of(path, b"GET /v1/ports HTTP/1.1\r\nX: " + b"x" * 9000 + b"\r\n\r\n") == 413
    assert status_of(path, b"POST /v1/trace HTTP/1.1\r\nContent-Length: 70000\r\n\r\n" + bytes(70000)) == 413
    assert status_of(path, b"POST /v1/config/apply HTTP/1.1\r\nContent-Length: 30000000\r\n\r\n") == 413
    assert status_of(path, b"hello\r\n\r\n") == 400
    for target, body, status in [("/v1/nothing", None, 404), ("/v1/ports", {}, 405), ("/v1/ports?x=1", None, 400),
                                 ("/v1/bgp?match=%z", None, 400), ("/v1/bgp?match=x", None, 400),
                                 ("/v1/ports?switch=other", None, 400), ("/v1/trace", [[[1]]], 400),
                                 ("/v1/config/apply", {"set": 1}, 400), ("/v1/config/apply", {"sett": []}, 400),
                                 ("/v1/config/rollback", {"version": "x"}, 400), ("/v1/capture", {"snap": 0}, 400)]:
        answer = ask(path, target, body)
        assert answer[0] == status and answer[1]["error"], target
    assert status_of(path, b"GET /v1/po") == 408


def test_clients_that_stall_or_flood_keep_nobody_out(bed, workers):
    net = bridged(bed, *workers)
    done = threading.Event()

    def flood():
        while not done.is_set():
            with contextlib.suppress(OSError, http.client.HTTPException):
                ask(net.switch.socket, "/v1/queues")

    with contextlib.ExitStack() as stack:
        stalled = [stack.enter_context(connect(net.switch.socket)) for _ in range(100)]
        for thread in [threading.Thread(target=flood) for _ in range(4)]:
            thread.start()
            stack.callback(thread.join)
        stack.callback(done.set)
        net.alice.wait_to_reach(BOB)
        wait_until(lambda: len(net.switch.show("macs")) == 2, "the control thread to learn")
        assert stalled[0].recv(1) == b""


def test_top_shows_a_rate_and_its_queue(bed):
    net = bridged(bed, config="""
        ports:
          alice: {attach: "af_packet:alice", vlan: 10}
          bob: {attach: "af_packet:bob", vlan: 10, speed: 1M}
        qos: {watchdog: false}
        """)
    net.alice.wait_to_reach(BOB)
    bed.start(net.alice, "ping", "-i", 0.005, "-l", 3, "-s", 1400, "-Q", 0x6a, BOB)
    wait_until(lambda: net.switch.priority("bob")["ecn_marked"] > 0, "a queue")

    def top(*options):
        return bed.start(net.box, WEFT, "top", "--socket", net.switch.socket, *options).output()

    looks = [json.loads(line) for line in top("--json", "--count", 2).splitlines()]
    [port] = [port for port in looks[1] if port["port"] == "bob"]
    [queue] = [queue for queue in port["priorities"] if queue["priority"] == 3]
    assert 0 < queue["tx_bps"] < 2e6 and queue["queue_bytes"] > 0 and len(looks) == 2
    assert "priority 3" in top("--count", 1, "--interval", "100ms")
