import logging
import os
import socket

import pytest

from tests.webhook import SECRET, webhook
from textmill.config.job import Job
from textmill.monitoring import notify


@pytest.fixture
def hook(tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTMILL_HOME", str(tmp_path))
    monkeypatch.setattr(notify._send.retry, "sleep", lambda _: None)
    with webhook() as server:
        monkeypatch.setenv("HOOK", server.url)
        yield server


def job(**settings):
    return Job(**{"name": "tickets", "data": "tickets.csv", "webhook": "${HOOK}"} | settings)


def test_users_text_stays_text(hook):
    assert notify.post(job(), "refusal", "the class <!channel> & <http://a|b>" + "x" * 9000)
    [post] = hook.posts
    assert post["text"].startswith("tickets: the class &lt;!channel&gt; &amp; &lt;http://a|b&gt;")
    assert post["mrkdwn"] is False and len(post["text"]) < 3000


def test_only_the_chosen_events_are_posted(hook):
    for event in ("promotion", "failure"):
        notify.post(job(notify="failure"), event, "news")
    assert [post["event"] for post in hook.posts] == ["failure"]


@pytest.mark.parametrize(("status", "attempts"), [(500, 3), (429, 3), (404, 1)])
def test_only_a_passing_fault_is_retried(hook, status, attempts, capsys, caplog):
    hook.status = status
    with caplog.at_level(logging.INFO):
        assert not notify.post(job(), "failure", "news")
    said = capsys.readouterr().err
    assert len(hook.posts) == attempts and str(status) in said
    assert SECRET not in said + caplog.text


def test_a_bad_address_raises_nothing_and_is_not_quoted(hook, capsys):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for url in (f"http://127.0.0.1:{closed.getsockname()[1]}/{SECRET}", SECRET, "${NOT_SET}"):
            assert not notify.post(job(webhook=url), "failure", "news")
    said = capsys.readouterr().err
    assert said.count("was not told") == 3 and SECRET not in said


def test_an_alarm_is_repeated_only_when_it_is_news(hook, tmp_path):
    def is_posted(text):
        before = len(hook.posts)
        notify.raise_alarm(job(), "failure", "train", text)
        return len(hook.posts) > before

    hook.status = 404
    assert is_posted("12 rows are bad")
    hook.status = 200
    assert is_posted("12 rows are bad"), "the first was not delivered"
    assert not is_posted("1,300 rows are bad")
    assert is_posted("The file is gone")
    notify.clear_alarm(job(), "failure", "train")
    assert is_posted("The file is gone")
    os.utime(tmp_path / "alarms/tickets/failure-train", (0, 0))
    assert is_posted("The file is gone"), "a reminder is due"


def test_one_wording_with_a_new_cause_is_posted_again(hook):
    for cause in ("row 3 is bad", "row 40 is bad", "no such column"):
        notify.raise_alarm(job(), "failure", "train", "It failed.", cause=cause)
    assert hook.texts("failure") == ["tickets: It failed."] * 2
