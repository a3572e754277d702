import json
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from tests.nltk_data import nltk_data  # noqa: F401
from textmill import parts
from textmill.text import Chain, base, build_chain

UNGUARDED_SCRIPT = """
import dataclasses, json, multiprocessing, os
from concurrent.futures import ThreadPoolExecutor
from textmill.text import Chain, base, chain

@dataclasses.dataclass(frozen=True)
class SignedByProcess(base.Step):
    def apply(self, text):
        return f"{text} {os.getpid()}"

def report():
    texts = [str(number) for number in range(3001)]
    cleaned = [text.split() for text in Chain(steps=(SignedByProcess(),)).apply(texts)]
    in_order = [number for number, _ in cleaned] == texts
    print(json.dumps([in_order, len({pid for _, pid in cleaned}) > 1]), flush=True)

chain.cores = lambda: 2
chain._SECONDS_WORTH_A_WORKER = 1e-9
daemon = multiprocessing.get_context("fork").Process(target=report, daemon=True)
daemon.start()
daemon.join()
ThreadPoolExecutor().submit(report).result()
"""
LOAD_AND_APPLY = """
import json, pathlib, sys
from textmill import parts
from textmill.text import Chain, nltk_files

nltk_files._download = lambda name: "not in a test"
quick, punkt = (parts.load(Chain, pathlib.Path(folder)) for folder in sys.argv[2:])
cleaned = quick.apply([sys.argv[1]])
assert "nltk" not in sys.modules
import nltk
nltk.data.path.clear()
print(json.dumps(cleaned + punkt.apply([sys.argv[1]])))
"""


def run(script, folder, *arguments):
    (folder / "script.py").write_text(script)
    environment = os.environ | {"NLTK_DATA": str(folder), "HOME": str(folder)}
    command = [sys.executable, folder / "script.py", *arguments]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_the_empty_chain_returns_its_input():
    texts = ["  As  It Came "]
    assert build_chain([]).apply(texts) is texts


def test_each_distinct_text_is_cleaned_once():
    seen = []

    @dataclass(frozen=True)
    class Watcher(base.Step):
        def apply(self, text):
            seen.append(text)
            return text.upper()

    chain = Chain(steps=(Watcher(),))
    assert chain.apply(["b", "", "a", "b"]) == ["B", "", "A", "B"]
    assert chain.apply([]) == []
    assert seen == ["b", "", "a"]


def test_workers_serve_a_thread_of_an_unguarded_script_and_a_daemon_works_alone(tmp_path):
    assert run(UNGUARDED_SCRIPT, tmp_path) == [[True, False], [True, True]]


def test_threads_can_share_a_chain():
    steps = ["tweet_tokens", "arabic_light_stem", "stem:arabic"]
    letters = "بتجدرسعقلمن"
    batches = [[f"وال{a}{b}{c}ات!" for b in letters for c in letters] for a in letters[:4]]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(build_chain(steps).apply, batches))
    finally:
        sys.setswitchinterval(interval)
    assert together == list(map(build_chain(steps).apply, batches))


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(base, "_CACHED_TOKENS", 10)
    cache = base.TokenCache(str.upper)
    tokens = [f"w{number}" for number in range(25)] + ["long" * 100]
    assert [cache[token] for token in tokens] == [token.upper() for token in tokens]
    assert 0 < len(cache) <= 10
    assert tokens[-1] not in cache


@pytest.mark.usefixtures("nltk_data")
def test_caches_are_not_sent_to_workers():
    chain = build_chain(["tweet_tokens", "lemmatise_by_pos"])
    assert chain.apply(["cats,dogs"]) == ["cat , dog"]
    sent = pickle.dumps(chain)
    assert len(sent) < 10_000_000  # the tagger's full matrix alone is 27 MB
    assert pickle.loads(sent).apply(["cats,dogs"]) == ["cat , dog"]


@pytest.mark.usefixtures("nltk_data")
def test_a_saved_chain_needs_none_of_its_files(tmp_path):
    mine = tmp_path / "mine.txt"
    mine.write_text("south")
    quick = ["lower", "emoticons", "tweet_tokens", "lemmatise_by_pos", "stop_words"]
    parts.save(build_chain([*quick, f"stop_words:{mine}"]), tmp_path / "quick")
    parts.save(build_chain(["word_tokens", "stem"]), tmp_path / "punkt")
    mine.unlink()
    text = "Dr. Wu's children were flying south. Lovely :)"
    assert run(LOAD_AND_APPLY, tmp_path, text, tmp_path / "quick", tmp_path / "punkt") == [
        ["dr . wu's child fly . lovely posemojy", "dr. wu 's children were fli south . love : )"]
    ]
