"""The key, the limits, disconnects, metrics, and starting and stopping."""

import json
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import openai
import pytest
from live_server import LiveServer, eventually

from maskwright.server import ServerConfig, serve

ENDLESS = {"max_tokens": 90_000, "extra": {"ignore_eos": True}}


def test_the_server_is_on_loopback_and_lists_its_model(server):
    assert server.url.startswith("http://127.0.0.1:")
    (model,) = server.client.models.list()
    assert (model.id, model.max_model_len) == ("smol", 1024)
    assert server.client.models.retrieve("smol") == model


@pytest.mark.parametrize("authorization", ["", "Bearer wrong", "Basic open-sesame", b"Bearer \xe9"])
def test_the_key_guards_all_but_health(server, authorization):
    def get(path):
        return server.http.get(path, headers={"Authorization": authorization})

    assert get("/health").status_code == 200
    for path in ("/", "/metrics", "/v1/models", "/v1/chat/completions", "/health/x"):
        assert (get(path).status_code, get(path).json()["error"]["code"]) == (401, 401)


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/v1/nothing", b"{}", 404),
        ("/v1/models", b"{}", 405),
        ("/v1/completions", b'{"model": "other", "prompt": "a"}', 404),
        ("/v1/completions", b"", 400),
        ("/v1/completions", b"[]", 400),
        ("/v1/completions", b"\xff{", 400),
        ("/v1/completions", b"[" * 100_000, 400),
        ("/v1/completions", b'{"prompt": "\\ud800"}', 400),
        ("/v1/completions", b'{"prompt": "a", "temperature": NaN}', 400),
        ("/v1/completions", b'{"prompt": "a", "guided_json": {"maximum": 1e999}}', 400),
    ],
    ids=lambda value: str(value)[:24],
)
def test_every_error_has_the_same_shape(server, path, body, status):
    response = server.http.post(path, content=body)
    assert response.status_code == status
    assert set(response.json()["error"]) == {"message", "type", "param", "code"}


def test_a_large_body_is_a_413_with_or_without_a_length(cramped):
    body = json.dumps({"prompt": "a" * 20_000}).encode()
    for content in (body, iter([body[:15_000], body[15_000:]])):
        response = cramped.http.post("/v1/completions", content=content)
        assert (response.status_code, response.json()["error"]["code"]) == (413, 413)


def test_a_body_that_a_worker_reads_gets_the_same_answers(server):
    def post(kind):
        schema = {"description": "." * 300_000, "type": kind, "enum": [1.25]}
        body = {"prompt": "One and a quarter is", "temperature": 0, "guided_json": schema}
        return server.http.post("/v1/completions", json=body)

    assert post("number").json()["choices"][0]["text"] == "1.25"
    assert post("numbr").json()["error"]["message"].startswith('/type: unknown type "numbr"')
    broken = server.http.post("/v1/completions", content=b" " * 300_000 + b"{")
    assert broken.status_code == 400 and "not valid JSON" in broken.text


def test_a_large_n_is_a_400(cramped):
    with pytest.raises(openai.BadRequestError, match="at most 2"):
        cramped.chat(n=3)


def test_a_full_queue_is_a_429_and_a_disconnect_frees_its_place(cramped):
    with cramped.chat(**ENDLESS, stream=True):
        cramped.wait_for(running=1, waiting=0)
        queued = [cramped.chat(stream=True) for _ in range(2)]
        with pytest.raises(openai.RateLimitError):
            cramped.chat()
        for stream in queued:
            stream.close()
        cramped.wait_for(running=1, waiting=0)
    assert_all_work_was_dropped(cramped)


def test_a_disconnect_aborts_a_request_that_does_not_stream(cramped):
    body = b'{"prompt": "a", "max_tokens": 90000, "ignore_eos": true}'
    head = f"POST /v1/completions HTTP/1.1\r\nHost: test\r\nContent-Length: {len(body)}\r\n\r\n"
    address = httpx.URL(cramped.url)
    with socket.create_connection((address.host, address.port)) as connection:
        connection.sendall(head.encode() + body)
        cramped.wait_for(running=1)
    assert_all_work_was_dropped(cramped)


def test_a_request_of_many_sequences_lets_others_in_between(server):
    body = {"prompt": ["a"] * 256, "n": 16, "max_tokens": 2, "stream": True}
    with server.http.stream("POST", "/v1/completions", json=body) as many:
        assert many.status_code == 200
        assert server.chat(max_tokens=1).choices[0].message.content == "Hello"
        assert server.metrics()["waiting"] > 100
    server.wait_for(running=0, waiting=0)


def assert_all_work_was_dropped(server):
    server.wait_for(running=0, waiting=0, cached_tokens=0)
    assert server.metrics()["generated_tokens_total"] < ENDLESS["max_tokens"]


def test_metrics_count_compiles_masks_drafts_and_jumps(server):
    before = server.metrics()
    extra = {"guided_regex": "Here it is again: [a-z ]+"}
    for _ in range(2):
        server.chat("Repeat: red fish blue fish red fish blue fish", extra=extra, max_tokens=12)
    grown = {name: value - before.get(name, 0) for name, value in server.metrics().items()}
    assert (grown["compiles_total"], grown["compile_cache_hits_total"]) == (2, 1)
    for name in ("compile_seconds", "mask_seconds", "drafts_accepted", "tokens_jumped"):
        assert grown[f"{name}_total"] > 0, name


def test_metrics_count_statuses_finish_reasons_and_times(server):
    before = server.metrics()
    server.chat(extra={"guided_regex": "a"})
    server.chat(extra={"guided_regex": "([a-z]+ ){9}"}, max_tokens=4)
    closing = {"regex": "([a-z]+ ){1,50}", "finish_within_budget": True}
    server.chat(extra={"structured_outputs": closing}, max_tokens=3)
    with server.chat(**ENDLESS, stream=True) as stream:
        next(stream)
    server.http.post("/v1/completions", json={})
    server.http.get("/v1/models/a-name-that-is-no-label")
    server.wait_for(**{"outputs_total:abort": before["outputs_total:abort"] + 1})
    grown = {name: value - before.get(name, 0) for name, value in server.metrics().items()}
    assert [grown[f"outputs_total:{reason}"] for reason in ("stop", "length", "closed")] == [1] * 3
    assert grown["http_requests_total:/v1/completions:400"] == 1
    assert grown["http_requests_total:/v1/models/{name:path}:404"] == 1
    assert grown["compile_duration_seconds_count"] == 3
    for name in ("time_to_first_token", "inter_token_latency", "request_duration", "mask_duration"):
        assert grown[f"{name}_seconds_count"] >= 3 and grown[f"{name}_seconds_sum"] > 0, name


def test_each_request_has_one_line_in_the_log_without_its_text(server):
    def line_of(response):
        id = response.headers["x-request-id"]
        (line,) = eventually(lambda: [line for line in server.log.splitlines() if id in line])
        return line

    body = {"prompt": "Private words", "guided_regex": "(private ){9}", "max_tokens": 3}
    served = server.http.post("/v1/completions", json=body)
    assert served.json()["id"] == f"cmpl-{served.headers['x-request-id']}"
    assert re.search(
        r"INFO id=\w+ route=/v1/completions status=200 client=2 prompt_tokens=2 cached_tokens=\d "
        r"output_tokens=3 finish=length compile_ms=\S+ first_token_ms=\S+ total_ms=\S+$",
        line_of(served),
    )
    refused = server.http.post("/v1/completions", json=body | {"guided_regex": "(private"})
    assert re.search("WARNING .* status=400", line_of(refused))
    assert "route=other status=404" in line_of(server.http.get("/private"))
    assert "status=401 total_ms" in line_of(server.with_key("private").http.get("/v1/models"))
    assert not re.search(f"(?i)private|{server.key}|/metrics status=200", server.log)


def test_a_busy_port_is_found_before_the_model_loads():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(OSError, match=f"^port {port} on 127.0.0.1 is in use[^\n]*$"):
            serve("/no/such/model", ServerConfig(port=port))


@pytest.mark.parametrize(
    "setting",
    [
        {"port": 70_000},
        {"api_key": ""},
        {"api_key": []},
        {"api_key": ["a", "a"]},
        {"max_n": 0},
        {"tool_call_parser": "other"},
    ],
)
def test_a_bad_setting_is_refused(setting):
    with pytest.raises(ValueError):
        ServerConfig(**setting)


def test_sigterm_finishes_what_it_can_and_tells_the_rest(random_model):
    flags = [
        "--drain-seconds",
        "2",
        "--guided-decoding-backend",
        "guidance",
        "--log-level",
        "error",
    ]
    with LiveServer(random_model, *flags) as server, ThreadPoolExecutor() as pool:
        assert server.chat(extra={"guided_regex": "a"}).structured_outputs["backend"] == "guidance"
        endless = pool.submit(server.chat, **ENDLESS)
        server.wait_for(running=1)
        address = httpx.URL(server.url)
        uploading = socket.create_connection((address.host, address.port))
        uploading.sendall(b"POST /v1/messages HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{")
        short = server.chat(max_tokens=20, extra={"ignore_eos": True}, stream=True)
        server.process.send_signal(signal.SIGTERM)

        assert list(short)[-1].choices[0].finish_reason == "length"
        eventually(lambda: is_refused(server))
        assert endless.exception().status_code == 503
        assert server.process.wait(60) == 0
        with uploading, uploading.makefile("rb") as reply:
            assert re.fullmatch(b"(?s)HTTP/1.1 503 .*overloaded_error.*", reply.read())
        after_start = server.log.partition(f"{server.url}\n")[2].splitlines()
        assert ["status=503" in line for line in after_start] == [True, True]


def is_refused(server):
    try:
        server.http.get("/health")
    except httpx.TransportError:
        return True
    return False
