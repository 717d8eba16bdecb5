"""Two server processes, which all the tests here share."""

import pytest
from live_server import SMOL, LiveServer, save_random_model

REASONS_AND_CALLS_IN_XML = """\
{% if tools %}<|im_start|>system
{{ tools | tojson }}<|im_end|>
{% endif %}{% for message in messages %}<|im_start|>{{ message.role }}
{% if message.reasoning_content %}<think>{{ message.reasoning_content }}</think>{% endif %}
{{- message.content or "" }}{% for call in message.tool_calls or [] %}<tool_call>
<function={{ call.function.name }}>
{% for key, value in call.function.arguments.items() %}<parameter={{ key }}>
{{ value if value is string else value | tojson }}
</parameter>
{% endfor %}</function>
</tool_call>{{ "" if loop.last else "\\n" }}{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{{ "<think></think>" if enable_thinking is false else "<think>" }}{% endif %}"""


@pytest.fixture(scope="session")
def random_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("random-model")
    return save_random_model(folder, 100_000, REASONS_AND_CALLS_IN_XML, top_p=0.999)


@pytest.fixture(scope="session")
def server():
    """The real model, with drafts and two keys."""
    flags = ["--served-model-name", "smol", "--max-model-len", "1024", "--api-key", "other-key"]
    flags += ["--speculative-config", '{"method": "ngram", "num_speculative_tokens": 4}']
    with LiveServer(SMOL, *flags, key="open-sesame") as server:
        yield server
        assert "Traceback" not in server.log


@pytest.fixture(scope="session")
def cramped(random_model):
    """The random model, whose formats the server must detect, with small limits."""
    flags = ["--dtype", "float32"]
    flags += ["--max-num-seqs", "1", "--max-queue", "2", "--max-n", "2"]
    flags += ["--max-body-bytes", "20000", "--structured-outputs-config", '{"backend": "native"}']
    with LiveServer(random_model, *flags) as server:
        yield server
        assert "Traceback" not in server.log


@pytest.fixture(autouse=True)
def _load_side_by_side(server, cramped):
    """Neither fixture waits for its process, so asking for both at once overlaps their starts."""
