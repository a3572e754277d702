"""The job's settings that a server needs. Training leaves them as tags on each version."""

import json
import time
from contextlib import suppress
from typing import Self

from textmill.errors import TextmillError
from textmill.serving.watcher import AliasWatcher
from textmill.store.registry import Registry

_POLL_SECONDS = 30


class JobTags:
    """The settings of the newest version, since a changed job need not make a new champion."""

    def __init__(self, registry: Registry, watcher: AliasWatcher) -> None:
        self.name = watcher.loaded.version.name
        self.slices: list[str] = []  # the `slices` and `split.group` columns, which are logged
        self.allow_new_classes = False
        self._registry = registry
        self._watcher = watcher
        self.refresh()

    def watch(self) -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            self.refresh()

    def refresh(self) -> Self:
        """Read the settings again. They stay as they were if the store is down, or a tag is bad."""
        with suppress(TextmillError, ValueError, TypeError):
            version = self._watcher.loaded.version
            others = [] if self._watcher.is_export else self._registry.versions(self.name)
            tags = [version, *others][-1].tags
            self.allow_new_classes = tags.get("allow_new_classes") == "True"
            names = [*json.loads(tags.get("slices", "[]")), tags.get("split.group")]
            self.slices = list(dict.fromkeys(map(str, filter(None, names))))
        return self
