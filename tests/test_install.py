"""textmill installed outside the checkout, as its users install it."""

import json
import shutil
import site
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.models_by_hand import SAMPLE

pytestmark = pytest.mark.integration
ROOT = Path(__file__).parents[1]
UV = shutil.which("uv") or shutil.which("uv", path=Path(sys.executable).parent)


def call(*command):
    ended = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_trains_and_predicts_under_one_top_level_name(project, origin):
    source = f"textmill @ git+{ROOT.as_uri()}"
    if origin == "wheel":
        call("git", "clone", "--quiet", ROOT, "clone")
        call(UV, "build", "--quiet", "--wheel", "--out-dir", "dist", "clone")
        (source,) = Path("dist").glob("*.whl")
        with zipfile.ZipFile(source) as wheel:
            assert {name.split("/")[0].split("-")[0] for name in wheel.namelist()} == {"textmill"}
    call(UV, "venv", "--quiet", "--python", sys.executable, "env")
    call(UV, "pip", "install", "--quiet", "--python", "env/bin/python", "--no-deps", source)
    (packages,) = project.glob("env/lib/*/site-packages")
    assert {path.name.split("-")[0] for path in packages.glob("[!_]*")} == {"textmill"}
    # Borrow the dependencies. The checkout's own .pth file is not read this way.
    (packages / "dependencies.pth").write_text(site.getsitepackages()[0])

    assert call("env/bin/python", "-c", "import textmill; print(textmill.__file__)").startswith(
        str(project)
    )
    trained = call("env/bin/textmill", "train", SAMPLE, "--preset", "fast", "--trials", 1, "--json")
    assert json.loads(trained)["promoted"]
    answer = call("env/bin/textmill", "predict", "support-messages", "my parcel is late", "--json")
    assert json.loads(answer)["label"] == "delivery"
