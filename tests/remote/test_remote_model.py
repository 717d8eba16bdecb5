"""A client of a server that may ignore what it is asked. The real servers have their own tests."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

import maskwright as mw
from maskwright.engine import RequestError
from maskwright.model import IncompleteOutputError, ServerUnavailableError

AGE = {"type": "object", "properties": {"é": {"type": "integer"}, "b": {}}, "required": ["é"]}


class Parrot(BaseHTTPRequestHandler):
    """Answers with the last line of the prompt."""

    def do_GET(self):
        cards = [{"id": name, "owned_by": self.server.owner} for name in self.server.names]
        self._send(json.dumps({"data": cards}))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(body)
        said = {"content": str(body["messages"][-1]["content"]).splitlines()[-1]}
        if said["content"] in ("400", "500"):
            return self._send('{"error": {"message": "no luck"}}', int(said["content"]))
        choice = {"index": 0, "finish_reason": "stop", "message": said}
        if not body.get("stream"):
            return self._send(json.dumps({"choices": [choice]}))
        choices = [{"delta": {"content": character}} for character in said["content"]]
        choices.append({"delta": {}, "finish_reason": "stop"})
        return self._send("".join(f"data: {json.dumps({'choices': [c]})}\n\n" for c in choices))

    def _send(self, text, status=200):
        self.server.headers.append(str(self.headers))
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Parrot) as server:
        server.owner, server.names, server.bodies, server.headers = "library", ["m"], [], []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def model(server):
    with mw.load(server.url, max_retries=0) as model:
        yield model


def test_an_answer_that_breaks_the_constraint_is_an_error(model):
    valid = ['{"é": 1}', ' {"b":[ ],\t"\\u00e9": 2} ']
    invalid = ['{"é": "1"}', "{}", 'Sure: {"é": 1}', '{"é": 1', '{"é": 1, "c": 2}']
    outputs = model.generate(valid + invalid, AGE, progress=False)
    assert [output.parsed for output in outputs[:2]] == [{"é": 1}, {"é": 2, "b": []}]
    for output in outputs[2:]:
        assert (output.parsed, output.partial, output.finish_reason) == (None, None, "error")


def test_a_growing_value_stops_where_the_constraint_breaks(model):
    seen = []
    with pytest.raises(IncompleteOutputError, match="breaks the constraint"):
        seen.extend(model.partials('{"b": 1, "é": "x"}', AGE))
    assert seen == [{}, {"b": 1}]


def test_only_what_was_given_is_sent(server, model):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    messages = [{"role": "user", "content": [picture]}]
    model.generate(messages, temperature=1.0)
    assert server.bodies == [{"model": "m", "messages": messages, "temperature": 1.0}]


@pytest.mark.parametrize(
    ("constraint", "options", "name"),
    [
        (mw.Regex("a"), {}, "Regex"),
        ({"type": "string", "x-quote-from": True}, {}, "x-quote-from"),
        (mw.JsonSchema(AGE, whitespace="compact"), {}, "whitespace"),
        (AGE, {"top_k": 5}, "top_k"),
        (AGE, {"finish_within_budget": True}, "finish_within_budget"),
    ],
)
def test_what_a_server_cannot_do_is_refused_before_the_batch(
    server, model, constraint, options, name
):
    with pytest.raises(RequestError, match=name):
        model.generate(["a", "b"], constraint, **options)
    assert not server.bodies


def test_a_failure_belongs_to_its_own_prompt(model):
    outputs = model.generate(["400", "500", "fine"], progress=False)
    assert ["no luck" in (output.error or "") for output in outputs] == [True, True, False]
    with pytest.raises(RequestError):
        model.generate("400")
    with pytest.raises(ServerUnavailableError):
        model.generate("500")


def test_a_key_goes_only_to_its_own_url(server, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: secret\nauthorization: secret")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    mw.load(server.url).generate("a")
    mw.load(server.url, api_key="given").generate("a")
    assert "secret" not in "".join(server.headers) and "Bearer given" in server.headers[-1]
    monkeypatch.delenv("OPENAI_CUSTOM_HEADERS")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    mw.load(server.url)
    assert "Bearer secret" in server.headers[-1]


def test_one_of_several_models_needs_its_name(server):
    server.owner, server.names = "vllm", ["a", "b"]
    for settings in ({}, {"name": "c"}):
        with pytest.raises(ValueError, match="serves a, b"):
            mw.load(server.url, **settings)
    assert mw.load(server.url.removesuffix("/v1"), name="b").model_name == "b"
