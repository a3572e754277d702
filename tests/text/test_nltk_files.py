import socket
import threading
from pathlib import Path

import pytest

from textmill.errors import InputError
from textmill.text import build_chain, nltk_files


@pytest.fixture(autouse=True)
def no_data_and_a_silent_server(monkeypatch, tmp_path):
    import nltk

    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/index.xml"
        monkeypatch.setattr(nltk.downloader.Downloader, "DEFAULT_URL", url)
        monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
        monkeypatch.setattr(nltk_files, "_DOWNLOAD_SECONDS", 0.5)
        yield


def test_a_failed_download_is_quiet_and_says_how_to_get_the_data(capfd):
    with pytest.raises(InputError, match=r"nltk\.downloader -d FOLDER stopwords.*NLTK_DATA"):
        build_chain(["stop_words"])
    assert capfd.readouterr() == ("", "")


def test_a_download_that_hangs_is_given_up(monkeypatch):
    finished = threading.Event()
    monkeypatch.setattr(nltk_files, "_download", lambda name: finished.wait())
    with pytest.raises(InputError, match="no answer in"):
        build_chain(["stop_words"])
    finished.set()


def test_data_is_fetched_once_and_then_used(monkeypatch, tmp_path):
    def install(name):
        (tmp_path / "corpora" / name).mkdir(parents=True, exist_ok=True)
        (tmp_path / "corpora" / name / "english").write_text("cat\n")
        fetched.append(name)

    fetched = []
    monkeypatch.setattr(nltk_files, "_download", install)
    assert build_chain(["stop_words", "stop_words"]).apply(["the cat"]) == ["the"]
    assert fetched == ["stopwords"]


def test_downloads_go_to_textmills_cache(monkeypatch, tmp_path):
    import nltk

    def install(downloader, name):
        folder = Path(downloader.download_dir, "corpora", name)
        assert tmp_path in folder.parents
        folder.mkdir(parents=True)
        (folder / "english").write_text("cat\n")
        return []

    monkeypatch.setenv("TEXTMILL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(nltk.downloader.Downloader, "incr_download", install)
    assert build_chain(["stop_words"]).apply(["the cat"]) == ["the"]
    assert (tmp_path / "cache/nltk_data/corpora/stopwords").is_dir()
