import psutil
import pytest

from textmill.neural import hub
from textmill.neural.child import run_in_child
from textmill.system import environment


@pytest.fixture
def one_core(monkeypatch):
    """joblib takes the least of this variable, the CPU affinity and the container's quota."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    environment.cores.cache_clear()
    yield
    environment.cores.cache_clear()


@pytest.mark.usefixtures("one_core")
def test_a_cpu_limit_reaches_the_process_that_runs_tensorflow():
    assert environment.cores() == 1
    with run_in_child("os:getenv", "TF_NUM_INTRAOP_THREADS") as characters:
        assert list(characters) == ["1"]


def test_a_containers_memory_limit_rules_out_the_largest_encoder(tmp_path, monkeypatch):
    limit = tmp_path / "memory.max"
    monkeypatch.setattr(environment, "_CGROUP_MEMORY_LIMITS", [tmp_path / "absent", limit])
    limit.write_text("max\n")
    assert environment.memory_limit() == psutil.virtual_memory().total
    limit.write_text("1500000000\n")
    assert environment.available_memory() < environment.memory_limit() == 1.5e9
    assert hub.encoders_to_freeze(["Where is my card?"], 300) == [hub.MEDIUM_ENGLISH, hub.ENGLISH]
