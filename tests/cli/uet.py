"""Reads a capture of UET with weft and with tshark."""

import json
import subprocess

from conftest import ROOT

ONLY_WEFT = {"name", "meaning"}


def decoded(weft, file):
    return [json.loads(line) for line in weft("decode", "--json", file).stdout.splitlines()]


def dissected(file, crc=True):
    """For each frame, the last value of every field, with UET's as numbers."""
    command = ["tshark", "-n", "-X", f"lua_script:{ROOT}/tools/wireshark/uet.lua", "-o", f"uet.crc:{crc}".lower(),
               "-r", str(file), "-T", "json"]
    frames = [{}]

    def take(pairs):
        frames[-1].update((key, value) for key, value in pairs if isinstance(value, str))
        if pairs and pairs[0][0] == "_index":
            frames.append({})

    json.loads(subprocess.run(command, capture_output=True, check=True).stdout, object_pairs_hook=take)
    assert not any("_ws.lua.error" in frame for frame in frames)
    return [{key: int(value, 0) if key.startswith("uet.") and value else value for key, value in frame.items()}
            for frame in frames[:-1]]


def assert_tshark_agrees(weft, file, crc=True, but=()):
    """Returns the frames as weft reads them."""
    frames = decoded(weft, file)
    for ours, theirs in zip(frames, dissected(file, crc), strict=True):
        if ours["frame"] in but or "uet" not in ours:
            continue
        fields = {f"{prefix}.{key}": value for layer, prefix in (("uet", "uet"), ("ses", "uet.ses"))
                  for key, value in ours.get(layer, {}).items() if key not in ONLY_WEFT and value is not None}
        assert fields == {key: value for key, value in theirs.items() if key.startswith("uet.")}, ours["frame"]
    return frames
