"""Sentence vectors kept on disk, so that a retraining pays only for its new rows."""

import hashlib
import math
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from textmill.arrays import Floats
from textmill.data.batch import Batch
from textmill.errors import TextmillError
from textmill.neural.encoder import Encoder
from textmill.neural.windows import WINDOW_TOKENS
from textmill.system.environment import home

_FIRST_CHUNK = 64
_CHUNK_SECONDS = 2.0  # of work between saves
_MEASURING_SECONDS = 2.0  # of work before the measured speed is trusted
_OPTIMISM = 0.85  # the remaining texts may take only this share of the estimated time
_digests = WeakKeyDictionary[Encoder, str]()  # hashing an encoder's weights takes up to 0.3 s


def embed(
    encoder: Encoder,
    texts: list[str],
    *,
    deadline: float = math.inf,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Floats | None:
    """Each text's vector, or None as soon as it is clear that `deadline` will be missed.

    The deadline is on the clock of `time.monotonic`. Work done before giving up is kept.
    `on_progress` is told how many of the distinct texts are done, and how many there are.
    """
    keys = [_key(text) for text in texts]
    text_of = dict(zip(keys, texts, strict=True))
    with _connect(_path(encoder)) as database:
        vectors = _read(database, list(text_of))
        on_progress(len(vectors), len(text_of))
        # In order of their hashes, the first texts are a fair sample for measuring speed.
        missing = sorted(text_of.keys() - vectors.keys())
        width = encoder.transform(Batch([])).shape[1]  # loads the model, before the clock starts
        for chunk in _chunks_in_time(missing, deadline):
            rows = encoder.transform(Batch([text_of[key] for key in chunk]))
            fresh = {key: row.tobytes() for key, row in zip(chunk, rows, strict=True)}
            with database:
                database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", fresh.items())
            vectors |= fresh
            on_progress(len(vectors), len(text_of))
    if len(vectors) < len(text_of):
        return None
    joined = bytearray().join(vectors[key] for key in keys)
    return np.frombuffer(joined, dtype=np.float32).reshape(len(texts), width)


def forget_texts(texts: list[str]) -> None:
    """Erase the texts' vectors from the cache of every encoder."""
    for path in (home() / "cache").glob("vectors-*.sqlite"):
        with _connect(path) as database:
            with database:
                keys = [(_key(text),) for text in texts]
                erased = database.executemany("DELETE FROM vectors WHERE key = ?", keys).rowcount
            if erased:
                database.execute("VACUUM")  # or the bytes would stay in the file's free space


def _key(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:16]


def _chunks_in_time(keys: list[bytes], deadline: float) -> Iterator[list[bytes]]:
    """Yield chunks of `keys`, until the caller's speed shows that it will miss the deadline."""
    started, done, size = time.monotonic(), 0, _FIRST_CHUNK
    while done < len(keys) and time.monotonic() < deadline:
        yield keys[done : done + size]
        done += size
        elapsed = time.monotonic() - started
        finish = started + elapsed + _OPTIMISM * elapsed * (len(keys) - done) / done
        if elapsed > _MEASURING_SECONDS and finish > deadline:
            return
        size = min(4 * size, math.ceil(_CHUNK_SECONDS * done / elapsed))


def _path(encoder: Encoder) -> Path:
    """The encoder's SQLite file of vectors, which survives crashes and can be shared by runs."""
    settings = (encoder.revision, encoder.pooling, WINDOW_TOKENS, encoder.max_windows)
    if encoder not in _digests:
        model = hashlib.sha256(repr(settings).encode())
        for part in (encoder.tokenizer, encoder.network.onnx, encoder.prompt.encode()):
            model.update(part)
        _digests[encoder] = model.hexdigest()[:16]
    return home() / "cache" / f"vectors-{_digests[encoder]}.sqlite"


@contextmanager
def _connect(path: Path) -> Iterator[sqlite3.Connection]:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=120)) as database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)"
            )
            yield database
    except sqlite3.DatabaseError as error:
        raise TextmillError(
            f"The vector cache {path} cannot be used: {error}. It is safe to delete."
        ) from error


def _read(database: sqlite3.Connection, keys: list[bytes]) -> dict[bytes, bytes]:
    vectors: dict[bytes, bytes] = {}
    for start in range(0, len(keys), 500):
        chunk = keys[start : start + 500]
        places = ",".join("?" * len(chunk))
        vectors.update(database.execute(f"SELECT * FROM vectors WHERE key IN ({places})", chunk))
    return vectors
