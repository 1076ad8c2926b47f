"""The limits of docs/limits.md that need a live switch or lab. tests/cli/test_limits.py has the rest."""

from api import ask
from testbed import WEFT

SWITCH = "ports: {a: {attach: 'tap:a', vlan: 1}}"


def test_a_switch_refuses_a_body_past_a_limit_and_goes_on(bed):
    switch = bed.switch(bed.box(), SWITCH)
    for body, words in (({"text": "[" * 1_000_000}, "deeper than 32 levels"),
                        ({"text": "[" + "1," * 1_000_000}, "more than a million values"),
                        ({"text": "nothing: [" + "1," * 10_000 + "]", "file": "f" * 1_000_000}, "unknown key"),
                        ({"set": ["ageing=1s"] * 10_001}, "at most 10000 items")):
        status, answer = ask(switch.socket, "/v1/config/apply", body)
        assert status == 400 and words in answer["error"] and len(answer["error"]) < 1000
    assert ask(switch.socket, "/v1/config/apply", {"set": ["ageing=1s"] * 10_000})[1]["version"] == 2


def test_a_token_past_its_limit_is_refused(bed):
    token = bed.new_folder() / "token"
    token.write_text("a" * 1025)
    for file, cause in ((token, "a token is one word"), ("/dev/zero", "not a text file")):
        refused = bed.start(bed.box(), WEFT, "run", bed.write_config(SWITCH), "--listen", 9470, "--token-file", file)
        assert refused.wait() == 2 and cause in refused.stderr


def test_a_live_lab_of_too_many_hosts_is_refused(bed):
    lab = bed.write_config("topology: {shape: leaf-spine, leaves: 17, spines: 1, hosts_per_leaf: 241}")
    refused = bed.start(bed.box(), WEFT, "up", lab)
    assert refused.wait() == 2 and "at most 4,096 hosts" in refused.stderr


def test_one_port_more_than_dpdk_has_room_for_is_refused(bed):
    ports = ", ".join(f"p{number}: {{attach: 'dpdk:net_null{number}', vlan: 1}}" for number in range(33))
    refused = bed.start(bed.box(), WEFT, "run", bed.write_config(f"ports: {{{ports}}}"))
    assert refused.wait() == 2 and "at most 32 ports" in refused.stderr
