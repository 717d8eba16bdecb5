"""The flags of `serve`. The server's own tests start it for real."""

import shlex
import socket

import pytest

from maskwright import server
from maskwright.engine import EngineConfig, SpeculativeConfig
from maskwright.server import ServerConfig


@pytest.fixture
def settings(run, monkeypatch):
    calls = []
    monkeypatch.setattr(server, "serve", lambda *arguments: calls.append(arguments))

    def parse(flags):
        assert run("serve", "model", *shlex.split(flags)).exit_code == 0
        return calls.pop()

    return parse


def test_the_defaults_are_the_librarys(settings):
    assert settings("") == ("model", ServerConfig(), EngineConfig())


def test_vllms_flags_work(settings):
    _, config, engine = settings("""
        --host ::1 --port 9 --api-key k --served-model-name m --tool-call-parser mistral
        --enable-auto-tool-choice --dtype bfloat16 --max-model-len 99 --max-num-seqs 3
        --reasoning-parser qwen3 --structured-outputs-config '{"backend": "guidance"}'
        --speculative-config '{"model": "small", "max_model_len": 50}' --no-jump-forward
    """)
    assert config == ServerConfig(
        host="::1", port=9, api_key=["k"], served_model_name="m", tool_call_parser="mistral"
    )
    assert engine == EngineConfig(
        dtype="bfloat16",
        max_model_len=99,
        max_num_seqs=3,
        reasoning="qwen3",
        backend="guidance",
        speculative=SpeculativeConfig(method="draft_model", model="small", max_model_len=50),
        jump_forward=False,
    )
    assert settings("--guided-decoding-backend xgrammar")[2].backend == "xgrammar"


def test_the_api_key_may_come_from_the_environment(settings, monkeypatch):
    monkeypatch.setenv("MASKWRIGHT_API_KEY", "two words")
    assert settings("")[1].api_keys == ["two words"]


def test_several_keys_come_from_flags_and_from_a_file(settings, tmp_path):
    (tmp_path / "keys").write_bytes(b"\xef\xbb\xbfc\r\n\r\n# Ada's\r\n d \r\n")
    config = settings(f"--api-key a --api-key b --api-key-file {tmp_path / 'keys'}")[1]
    assert config.api_keys == ["a", "b", "c", "d"]


def test_the_revision_and_a_chat_template_reach_the_engine(settings, tmp_path):
    (tmp_path / "chat.jinja").write_text("{{ messages }}")
    for template in (tmp_path / "chat.jinja", "'{{ messages }}'"):
        engine = settings(f"--revision v2 --chat-template {template}")[2]
        assert engine == EngineConfig(revision="v2", chat_template="{{ messages }}")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--structured-outputs-config {", "not JSON"),
        ("--structured-outputs-config []", "must be a JSON object"),
        ("""--structured-outputs-config '{"backnd": "x"}'""", 'unknown key "backnd"'),
        ("""--structured-outputs-config '{"backend": "a"}' --backend b""", "both b and a"),
        ("--speculative-config {}", "--speculative-config: method must be"),
        ("--chat-template chat.jinj", "chat.jinj: No such file"),
        ("--api-key-file /dev/null", "holds no keys"),
        ("--tool-call-parser hermez", "hermez"),
    ],
)
def test_a_bad_setting_is_named(run, flags, message):
    result = run("serve", "model", *shlex.split(flags))
    assert result.exit_code != 0
    assert message in result.stderr.splitlines()[-1]


def test_a_busy_port_gets_one_line(run):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        result = run("serve", "model", "--port", port)
    assert result.exit_code == 1
    assert result.stderr == f"error: port {port} on 127.0.0.1 is in use; choose another --port\n"
