"""Two server processes, which all the tests here share."""

import pytest
from live_server import SMOL, LiveServer, save_random_model


@pytest.fixture(scope="session")
def random_model(tmp_path_factory):
    return save_random_model(tmp_path_factory.mktemp("random-model"), context=100_000)


@pytest.fixture(scope="session")
def server():
    """The real model, with drafts and a key."""
    flags = ["--served-model-name", "smol", "--max-model-len", "1024"]
    flags += ["--speculative-config", '{"method": "ngram", "num_speculative_tokens": 4}']
    with LiveServer(SMOL, *flags, key="open-sesame") as server:
        yield server
        assert "Traceback" not in server.log


@pytest.fixture(scope="session")
def cramped(random_model):
    """A random model that reasons, with every other setting small or off its default."""
    flags = ["--reasoning-parser", "qwen3", "--tool-call-parser", "qwen3_xml", "--dtype", "float32"]
    flags += ["--max-num-seqs", "1", "--max-queue", "2", "--max-n", "2"]
    flags += ["--max-body-bytes", "20000", "--structured-outputs-config", '{"backend": "native"}']
    with LiveServer(random_model, *flags) as server:
        yield server
        assert "Traceback" not in server.log


@pytest.fixture(autouse=True)
def _load_side_by_side(server, cramped):
    """Neither fixture waits for its process, so asking for both at once overlaps their starts."""
