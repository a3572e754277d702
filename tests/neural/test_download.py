import pandas as pd
import pytest

from tests.models_by_hand import SAMPLE
from tests.neural.tiny import local_hub, tiny_encoder
from tests.training.searching import tune
from textmill.errors import InputError, UnavailableError
from textmill.neural import hub
from textmill.neural.download import PINNED

ROWS = pd.read_csv(SAMPLE)[:200]


@pytest.fixture
def server(tmp_path, monkeypatch):
    with local_hub(tmp_path, monkeypatch) as server:
        yield server


@pytest.mark.parametrize("status", [401, 403])
@pytest.mark.parametrize("refused_path", ["/", "/resolve/"])
def test_an_expired_token_does_not_keep_a_public_model_away(server, status, refused_path):
    server.refusal = lambda r: refused_path in r.path and "Authorization" in r.headers and status
    assert hub.open_encoder("a/model").revision == "c0" * 20


def test_a_private_model_is_sent_the_token(server):
    server.refusal = lambda request: "Authorization" not in request.headers and 401
    assert hub.open_encoder("a/model").revision == "c0" * 20


@pytest.mark.parametrize("refused_path", ["/", "/resolve/"])
def test_a_refusal_stops_training_only_if_the_job_named_the_encoder(server, refused_path):
    server.refusal = lambda request: refused_path in request.path and 403
    tuned, _ = tune(ROWS, preset="balanced", trials=1)
    (note,) = (each for each in tuned.notes if each.startswith("Going on"))
    assert "Going on without a pretrained model" in note and "403 Forbidden" in note
    assert tuned.unreachable == {"encoder": hub.ENGLISH}
    with pytest.raises(InputError, match=r"a/model .*403 Forbidden.*HF_TOKEN"):
        tune(ROWS, preset="balanced", trials=1, encoder="a/model")


def test_downloads_go_to_textmills_cache(server, tmp_path):
    hub.open_encoder("a/model")
    assert list((tmp_path / "cache").rglob("model.onnx"))
    assert not (tmp_path / "shared").exists()


@pytest.mark.parametrize("status", [None, 403, 503])
def test_what_is_in_hugging_faces_cache_is_used(server, tmp_path, monkeypatch, status):
    with monkeypatch.context() as default:
        default.delenv("TEXTMILL_CACHE")
        default.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))
        hub.open_encoder("a/model")
    assert list((tmp_path / "shared").rglob("model.onnx"))
    server.downloads.clear()
    server.refusal = lambda request: status
    hub.open_encoder("a/model")
    assert not server.downloads


@pytest.mark.usefixtures("server")
@pytest.mark.parametrize("is_local", [False, True])
def test_a_cache_that_cannot_be_written_is_named(tmp_path, is_local):
    (tmp_path / "cache").write_text("a file, which even root cannot use as a folder")
    with pytest.raises(UnavailableError, match=f"saved in {tmp_path}/cache.*Set TEXTMILL_CACHE"):
        hub.open_encoder(tiny_encoder(tmp_path / "mine") if is_local else "a/model")


@pytest.mark.parametrize("mirror_has_only_main", [False, True])
def test_a_default_encoder_is_asked_for_at_its_pinned_revision(server, mirror_has_only_main):
    asked, pinned = [], f"/revision/{PINNED[hub.LARGE_ENGLISH]}"

    def refusal(request):
        asked.append(request.path)
        return mirror_has_only_main and pinned in request.path and 404

    server.refusal = refusal
    hub.open_encoder(hub.LARGE_ENGLISH)
    assert pinned in asked[0]
    assert len([path for path in asked if path.startswith("/api/")]) == 1 + mirror_has_only_main


def test_a_wrong_name_is_reported_before_any_trial_and_a_right_one_is_not_yet_fetched(server):
    hub.check_encoder("a/model")
    assert not server.downloads
    server.refusal, trials = lambda request: 404, []
    with pytest.raises(InputError, match="404 Not Found"):
        tune(ROWS, trials.append, preset="balanced", trials=2, encoder="a/typo")
    assert not trials
