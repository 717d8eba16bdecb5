"""`generate` with a server's URL, a Python type, and `--extract`."""

import csv
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from maskwright.remote import connection


class Echo(BaseHTTPRequestHandler):
    """Answers with the prompt, and hangs up once it has given `server.answers` of them."""

    def do_GET(self):
        self.reply({"object": "list", "data": [{"id": "echo", "object": "model"}]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.answers -= 1
        if self.server.answers >= 0:
            message = {"role": "assistant", "content": body["messages"][-1]["content"]}
            self.reply({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})

    def reply(self, body):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def serve(monkeypatch):
    original, servers = connection.Connection.__init__, []
    monkeypatch.setattr(  # Retries would only make the test wait.
        connection.Connection, "__init__", lambda *arguments: original(*arguments[:-1], 0)
    )

    def start(answers):
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Echo))
        server.answers = answers
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}/v1"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def test_a_batch_goes_on_after_its_server_went_away(run, save, serve):
    rows = save("in.csv", "prompt\n" + "".join(f"row {at}\n" for at in range(9)))
    flags = ["--input", rows, "--output", "out.jsonl", "--max-concurrency", 1]
    stopped = run("generate", "--model", serve(4), *flags)
    assert stopped.exit_code == 1
    assert stopped.stderr.endswith("5 of 9 prompts are left; run the same command to go on\n")
    assert run("generate", "--model", serve(5), *flags).exit_code == 0
    texts = [json.loads(line)["text"] for line in Path("out.jsonl").read_text().splitlines()]
    assert texts == [f"row {at}" for at in range(9)]


@pytest.mark.parametrize(
    ("model", "flag"), [("http://127.0.0.1:1/v1", "--dtype"), ("no/model", "--api-key")]
)
def test_a_flag_for_another_kind_of_model_is_refused(run, model, flag):
    result = run("generate", "--model", model, flag, "float16", "Hi")
    assert result.exit_code == 2 and f"{flag} goes with" in result.stderr


FORMS = """
from typing import Literal
from pydantic import BaseModel, field_validator

class Pet(BaseModel):
    kind: Literal["cat"]

class NoPet(Pet):
    @field_validator("kind")
    def refuse(cls, kind):
        raise ValueError("no cats")
"""


def test_a_python_type_is_the_schema_and_its_validators_run(run, save, tiny_model, monkeypatch):
    monkeypatch.syspath_prepend(".")  # So that the path is put back afterwards.
    save("pet_forms.py", FORMS)
    command = ["generate", "--model", tiny_model, "--whitespace", "compact", "--json-schema"]
    assert run(*command, "pet_forms:Pet", "Hi").stdout == '{"kind":"cat"}\n'
    row = json.loads(run(*command, "pet_forms.py:NoPet", "--input", save("in", '"Hi"')).stdout)
    assert "no cats" in row["error"] and "parsed" not in row and not row["is_complete"]
    assert "has no attribute 'Dog'" in run(*command, "pet_forms:Dog", "Hi").stderr


def test_an_extracted_value_has_its_place_and_probability_beside_it(run, save, tiny_model):
    schema = {"type": "object", "properties": {"who": {"type": "string"}}, "required": ["who"]}
    config = Path(shutil.copytree(tiny_model, "roomy"), "config.json")
    config.write_text(config.read_text().replace(": 1024", ": 4096"))
    files = ["--input", save("in.csv", "mail\nAda wrote this.\n"), "--output", "out.csv"]
    flags = ["--template", "Who? {mail}", "--json-schema", json.dumps(schema), "--extract"]
    result = run("generate", "--model", "roomy", *files, *flags)
    assert result.exit_code == 0, result.stderr
    (row,) = csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines())
    assert row["mail"][slice(*json.loads(row["span(who)"]))] == row["who"] != ""
    assert 0 <= float(row["p(who)"]) <= 1
