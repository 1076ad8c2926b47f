"""The package's postinst, in a folder that stands in for the machine, with stand-ins for AppArmor's tools."""

import os
import subprocess
from pathlib import Path

import pytest

POSTINST = Path(__file__).parents[2] / "debian/weft.postinst"
PROFILE = "/usr/share/weft/weft.apparmor"


@pytest.mark.parametrize("old_version, before, stays", [
    ("", None, False), ("0.1.0", None, False), ("0.1.0", "link", False), ("0.1.0", "copy", True),
    ("0.2.0", "link", True),
], ids=["first install", "nothing loaded", "the link of 0.1.0", "an administrator's copy", "an administrator's link"])
def test_it_loads_no_apparmor_profile_and_unloads_the_one_that_it_once_did(tmp_path, old_version, before, stays):
    profile, calls = tmp_path / "etc/apparmor.d/weft", tmp_path / "calls"
    (profile.parent / "abi").mkdir(parents=True)
    (profile.parent / "abi/4.0").touch()
    calls.touch()
    if before == "link":
        profile.symlink_to(PROFILE)
    elif before == "copy":
        profile.touch()
    for name, body in (("aa-enabled", "true"), ("apparmor_parser", f'echo "$1" >> {calls}')):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    script = POSTINST.read_text().replace(" /etc/", f" {tmp_path}/etc/").replace(" /var/", f" {tmp_path}/var/")

    subprocess.run(["sh", "-c", script, "postinst", "configure", old_version], check=True,
                   env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert os.path.lexists(profile) == stays
    assert calls.read_text() == ("--remove\n" if before and not stays else "")
