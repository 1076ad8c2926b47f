"""The JSON Schemas agree with the program, on the examples and on every key."""

import copy
import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from conftest import ROOT
from labs import EXAMPLES, star

SCHEMAS = {file.name: json.loads(file.read_text()) for file in (ROOT / "schemas").glob("*.schema.json")}
STRANGER = "zzzzzzzz"
HINTS = {"shape", "file"}  # a topology of listed links names these only to suggest them

QOS = {"priorities": {"3": {"ecn": {"min": "200KB", "max": "2MB"}}}, "watchdog": {"detect": "1s"}}
SWITCH = {"loopback": "10.255.0.1", "overlay": {"transport": "uet"}, "qos": {**QOS, "by_speed": {"1G": {}}},
          "ports": {"a": {"vlan": 10, "dcqcn": {"name": "dcqcn"}, "qos": {}}, "b": {"address": "10.0.0.0/31"}},
          "vlans": {"10": {"vni": 10, "route_targets": {"import": "1:1"}}}, "vrfs": {"red": {}},
          "bgp": {"asn": 1, "timers": {}, "evpn": {}, "peers": {"10.0.0.1": {"asn": 2}}}}
TOPOLOGIES = [{"shape": "leaf-spine", "leaves": 2, "spines": 1, "hosts_per_leaf": 2}, {"shape": "fat-tree", "k": 2},
              {"shape": "rail", "servers": 2}, {"links": [{"ends": ["h0", "s"]}, {"ends": ["h1", "s"]}]}]
LAB = {"topology": star(4), "routing": "bgp", "tenants": {"red": {"hosts": "all"}}, "record": {}, "subnet_manager": {},
       "hosts": {"congestion": {"name": "dcqcn"}}, "switches": {"bgp": {}, "aggregation": {"memory": "1MB"}},
       "faults": [{"link": "h0-leaf0", "reorder": {"probability": "1%"}, "drop": {"nth": 1}},
                  {"host": "h0", "receive_rate": "1G"}],
       "workload": [{"pattern": "flow", "from": "h0", "to": "h1", "size": 1},
                    {"pattern": "poisson", "size": "1KB", "load": "9%", "stop": "9us"},
                    {"pattern": "incast", "senders": 2, "size": 1}, {"pattern": "broadcast", "size": 4},
                    {"pattern": "training", "collectives": [{"pattern": "all-reduce", "size": 4}],
                     "straggler": {"host": "h0", "delay": "1us"}, "checkpoint": {"size": 1, "to": "h3"}}]}
DOCUMENTS = [SWITCH, LAB, *({"topology": topology} for topology in TOPOLOGIES),
             {"topology": star(2), "hosts": {"congestion": {"name": "hpcc"}}},
             {"topology": star(2), "transport": "uet", "hosts": {"congestion": {"name": "nscc"}}}]


def errors_in(document):
    schema = SCHEMAS["lab.schema.json" if "topology" in document else "switch.schema.json"]
    jsonschema.Draft7Validator.check_schema(schema)
    pending = list(jsonschema.Draft7Validator(schema).iter_errors(json.loads(json.dumps(document))))
    for error in pending:
        pending += error.context
    return pending


def maps_in(value, path=()):
    if isinstance(value, dict):
        yield path
    for key, child in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else []:
        yield from maps_in(child, (*path, key))


@pytest.mark.parametrize("file", sorted(EXAMPLES.rglob("*.yaml")), ids=lambda file: file.stem)
def test_every_example_is_valid(file):
    assert errors_in(yaml.safe_load(file.read_text())) == []


@pytest.mark.parametrize("document", DOCUMENTS)
def test_every_key_that_the_program_takes_is_offered(weft, document):
    assert errors_in(document) == []
    compared = 0
    for path in maps_in(document):
        changed = place = copy.deepcopy(document)
        for key in path:
            place = place[key]
        place[STRANGER] = 1
        Path("file.yaml").write_text(json.dumps(changed))
        listed = re.search(f"unknown key '{STRANGER}'; expected (?:one of )?(.*)",
                           weft("check", "file.yaml", status=2).stderr)
        if not listed:
            continue  # its keys are the user's
        # A place such as the topology has a table for each of its forms, and one of them must have all the keys.
        offered = [set(error.schema["properties"]) for error in errors_in(changed)
                   if error.validator == "additionalProperties" and tuple(error.absolute_path) == path]
        assert any(set(listed[1].split(", ")) - HINTS <= names for names in offered), path
        compared += 1
    assert compared >= 2


def test_what_is_exported_is_valid(weft):
    weft("export", EXAMPLES / "edge-transport.yaml", "--set", "routing=bgp", "--out", "out")
    files = list(Path("out").glob("*.yaml"))
    assert files and [errors_in(yaml.safe_load(file.read_text())) for file in files] == [[]] * len(files)


@pytest.mark.parametrize("document", [
    {"ports": {"a": {"mtu": 67}}},
    {"ports": {"a": {"qos": {"priorities": {"3": {"weight": 1001}}}}}},
    {"ports": {"a": {}}, "balance": "random"},
    {"ports": {"a": {}}, "bgp": {"asn": 1, "peers": {"10.0.0.1": {}}}},
    {"topology": {"shape": "star"}},
    {"topology": {"shape": "star", "hosts": 2, "k": 4}},
    {"topology": star(2), "hosts": {"retries": 8}},
    {"topology": star(2), "workload": {"pattern": "poisson", "size": 1, "stop": "1us"}},
], ids=json.dumps)
def test_the_schema_and_the_program_refuse_the_same_ranges_and_omissions(weft, document):
    Path("file.yaml").write_text(json.dumps(document))
    weft("check", "file.yaml", status=2)
    assert errors_in(document) != []
