"""The files in deploy/, as far as they can be tried without systemd or Docker."""

import os
import re
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path

import httpx
import pytest

from tests.integration.services import HOST, Service, answers, free_port

DEPLOY = Path(__file__).parents[2] / "deploy"


def values(unit, key):
    return " ".join(re.findall(f"^{key}=(.*)", unit.read_text(), re.MULTILINE)).split()


@pytest.mark.parametrize("unit", sorted(DEPLOY.glob("systemd/*")), ids=lambda unit: unit.stem)
def test_a_unit_has_a_home_and_outlives_a_child_that_runs_out_of_memory(unit):
    [state] = values(unit, "StateDirectory")
    assert f"HOME=/var/lib/{state}" in values(unit, "Environment")
    assert values(unit, "OOMPolicy") == ["continue"]


def test_the_image_is_given_the_files_that_it_names():
    named = re.findall(r"/source/(\S+)", (DEPLOY / "Dockerfile").read_text())
    assert named == ["constraints.txt"]
    assert "!constraints.txt" in (DEPLOY / "Dockerfile.dockerignore").read_text().split()


def install_python(prefix):
    """Copy this Python, which may be inside root's home, and return the command that runs it."""
    stdlib = Path(sysconfig.get_path("stdlib"))
    unused = shutil.ignore_patterns("site-packages", "test", "config-*", "*.opt-?.pyc")
    shutil.copytree(stdlib, prefix / "lib" / stdlib.name, ignore=unused)
    for library in stdlib.parent.glob("libpython*.so*"):
        shutil.copy(library, prefix / "lib")
    return [
        f"PYTHONHOME={prefix}",
        f"PYTHONPATH={sysconfig.get_path('purelib')}",
        f"LD_LIBRARY_PATH={prefix / 'lib'}",
        shutil.copy(sys.executable, prefix),
    ]


@pytest.mark.integration
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run a server as another user")
def test_prefects_unit_has_a_ui_for_a_user_who_cannot_write_to_the_install():
    unit, port = DEPLOY / "systemd" / "textmill-prefect.service", free_port()
    url, (_, *arguments) = f"http://{HOST}:{port}", values(unit, "ExecStart")
    with tempfile.TemporaryDirectory() as folder:  # `nobody` cannot enter pytest's folders
        root, state = Path(folder), f"{folder}/state"
        root.chmod(0o755)
        Path(state).mkdir()
        shutil.chown(state, "nobody")
        [real_state] = values(unit, "WorkingDirectory")
        settings = [each.replace(real_state, state) for each in values(unit, "Environment")]
        command = ["env", "-i", *settings, *install_python(root), "-m", "prefect", *arguments]
        user = {"user": "nobody", "group": "nogroup", "extra_groups": []}
        with Service([*command, "--port", port], state, **user) as server:
            server.wait_until(lambda: answers(f"{url}/api/ready"))
            page = httpx.get(url, follow_redirects=True, trust_env=False)
            [script, *_] = re.findall(r'<script[^>]* src="(/[^"]+)"', page.text)
            assert "javascript" in httpx.get(url + script, trust_env=False).headers["content-type"]
