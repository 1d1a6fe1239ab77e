from __future__ import annotations

from pathlib import Path

import pytest

from indexing.batching import Batches
from support.settings import BATCH


@pytest.hookimpl(trylast=True)  # after -k has chosen
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if BATCH:
        indexing_items = [item for item in items if item.path.parent == Path(__file__).parent]
        config.pluginmanager.register(Batches(indexing_items))
