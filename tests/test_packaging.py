"""The two distributions, installed side by side and removed again."""

import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]
FIND = """
import importlib.util, site, sys
site.addsitedir(sys.argv[1])
print(importlib.util.find_spec("cytoloop_client").origin)
"""


def install(project, site):
    [wheel] = WheelBuilder(str(project)).build(directory=str(site.parent), versions=["standard"])
    with ZipFile(wheel) as archive:
        archive.extractall(site)
        return {site / name for name in archive.namelist()}


def imported(site):
    command = [sys.executable, "-I", "-S", "-c", FIND, site]
    return Path(subprocess.check_output(command, text=True).strip())


def test_the_full_package_and_the_client_share_no_file(tmp_path):
    site = tmp_path / "site-packages"
    client, full = install(ROOT / "clients", site), install(ROOT, site)
    assert not client & full
    assert imported(site) in full
    for file in full:
        file.unlink()
    assert imported(site) in client
