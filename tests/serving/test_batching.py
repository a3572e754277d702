"""The application in this process, on a model that can be held up or made to fail."""

import asyncio
import threading
from dataclasses import replace

import httpx
import pytest

from tests.models_by_hand import sample
from textmill.models.base import Scorer
from textmill.models.staged import Staged, margins
from textmill.serving import service
from textmill.serving.access import Access
from textmill.serving.app import App
from textmill.serving.metrics import Metrics
from textmill.serving.watcher import AliasWatcher


class Watched(Scorer):
    def __init__(self, scorer):
        self.scorer, self.batches, self.released = scorer, [], threading.Event()

    def scores(self, batch):
        self.batches.append(batch.texts)
        if any(text.startswith("slow") for text in batch.texts):
            assert self.released.wait(30)
        for text in batch.texts:
            if text.startswith("poison"):
                raise ValueError(text)
        return self.scorer.scores(batch)


@pytest.fixture
def run(registry):
    def run(scenario, *, fast, scorer=lambda watched: watched):
        metrics = Metrics()
        watcher = AliasWatcher(registry, "support", metrics)
        loaded = watcher.loaded
        watched = Watched(loaded.model.scorer)
        model = replace(loaded.model, scorer=scorer(watched))
        watcher.loaded = replace(loaded, model=model, fast=fast)
        app = App([service.Service(watcher, metrics, None)], Access(b"", frozenset()), metrics)

        async def main():
            transport = httpx.ASGITransport(app)
            async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
                await scenario(http, watched)

        asyncio.run(main())

    return run


def ask(http, text, **options):
    return asyncio.create_task(http.post("/predict", json={"texts": [text], **options}))


async def until_scoring(watched):
    async with asyncio.timeout(30):
        while not watched.batches:
            await asyncio.sleep(0.01)


@pytest.mark.parametrize("fast", [True, False])
def test_concurrent_requests_share_a_batch_and_keep_their_own_options(run, model, fast):
    async def scenario(http, watched):
        texts = [f"refund {n}" if n % 2 else f"parcel {n}" for n in range(12)]
        asked = [(text, 1 + n // 5) for n, text in enumerate(texts)]
        responses = await asyncio.gather(*(ask(http, text, top_k=k) for text, k in asked))
        assert watched.batches == [texts]
        for (text, k), response in zip(asked, responses, strict=True):
            (alone,) = model.answers(model.inputs.batch([text]), top_k=k)
            (answer,) = response.json()["predictions"]
            assert answer["scores"] == pytest.approx(alone["scores"])

    run(scenario, fast=fast)


def test_a_failure_stays_with_its_request_and_its_text_out_of_the_log(run, caplog):
    async def scenario(http, watched):
        responses = await asyncio.gather(*(ask(http, t) for t in ["a", "poison secret", "b"]))
        assert [response.status_code for response in responses] == [200, 500, 200]

    run(scenario, fast=True)
    assert "ValueError" in caplog.text
    assert "secret" not in caplog.text


def test_a_slow_model_stalls_no_health_check_and_its_queue_is_bounded(run, monkeypatch):
    monkeypatch.setattr(service, "MAX_WAITING_SMALL", 3)

    async def scenario(http, watched):
        waiting = [ask(http, "slow") for _ in range(3)]
        await until_scoring(watched)
        assert (await http.get("/health")).is_success
        refused = await ask(http, "one more")
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        watched.released.set()
        assert all(response.is_success for response in await asyncio.gather(*waiting))
        assert (await ask(http, "one more")).is_success

    run(scenario, fast=False)


def test_a_huge_request_holds_up_no_small_one(run):
    async def scenario(http, watched):
        huge = ask(http, "slow " * 10_000)
        await until_scoring(watched)
        assert (await ask(http, "small")).is_success
        assert not huge.done()
        watched.released.set()
        assert (await huge).is_success

    run(scenario, fast=True)


@pytest.mark.parametrize("fast", [True, False])
def test_an_easy_text_does_not_wait_behind_a_hard_one(run, model, fast):
    texts, _ = sample()
    easy = texts[model.predict_proba(texts).max(axis=1).argmax()]
    of_hard, of_easy = margins(model.logits(model.inputs.batch(["slow", easy])), model.rule)
    assert of_hard < of_easy

    def in_stages(watched):
        threshold = (of_hard + of_easy) / 2
        return Staged([model.scorer, watched], [model.calibration] * 2, [threshold], model.rule)

    async def scenario(http, watched):
        hard, beside_it = ask(http, "slow"), ask(http, easy)
        await until_scoring(watched)
        assert (await beside_it).is_success and (await ask(http, easy)).is_success
        assert not hard.done() and watched.batches == [["slow"]]
        watched.released.set()
        assert (await hard).is_success

    run(scenario, fast=fast, scorer=in_stages)
