"""Fuzzes the tool-call parsers with atheris.

    python fuzz/tool_calls.py -max_total_time=60

Any text must parse without an error, and to the same reply however it is cut into pieces. Text that
the constraint allows must also give only calls that fit, and no content that holds a trigger.
"""

import json
import sys

import atheris
import jsonschema
import numpy as np

import maskwright as mw

with atheris.instrument_imports(include=["maskwright.tools"]):
    from maskwright.tools import Reply, Tool, Toolset
    from maskwright.tools.families import FORMATS, format_named

TOOLS = [
    Tool("rest"),
    Tool(
        "note",
        {
            "properties": {
                "text": {"type": "string"},
                "size": {"type": ["integer", "string", "null"], "minLength": 2},
                "tags": {"type": "array", "items": {"type": "string"}},
                "more": {},
            },
            "required": ["text"],
        },
    ),
]
SCHEMAS = {tool.name: tool.schema for tool in TOOLS}
BYTES = mw.Vocabulary([*(bytes([byte]) for byte in range(256)), b"<eos>"], eos_token_ids=[256])
MISTRAL_V11 = mw.Vocabulary([b"[ARGS]", b"</s>"], eos_token_ids=[1], special_token_ids=[0])
COMPILER = mw.Compiler(BYTES, "native")
CASES = [
    (
        format_named(name, vocabulary),
        answer,
        Toolset(TOOLS, name, answer=answer, vocabulary=vocabulary),
    )
    for name, vocabulary in [*((name, None) for name in FORMATS), ("mistral", MISTRAL_V11)]
    for answer in (None, mw.JsonObject())
]


def text_from(data, format):
    """Bytes, some of which stand for the markers that a fuzzer would take long to find."""
    heads = [start + name + format.middles[0] for start in format.starts for name in SCHEMAS]
    words = [*heads, *format.triggers, format.ends[0], format.joint, '\\"']
    words += [f"<parameter={key}>" for key in SCHEMAS["note"]["properties"]]
    words += ["</parameter>", '{"text": "', '", "tags": ["', "é"]
    return "".join(chr(byte) if byte < 128 else words[byte % len(words)] for byte in data)


def allowed_text(text, toolset):
    """The nearest complete output: each byte that the mask bars gives way to one that it allows."""
    matcher, mask = COMPILER.compile(toolset.constraint).matcher(), mw.allocate_bitmask(1, 257)
    output = []
    for byte in text.encode():
        if not matcher.accept(byte):
            matcher.fill_bitmask(mask, 0)
            allowed = np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little")[:256])
            if not allowed.size:
                break
            byte = int(allowed[byte % allowed.size])
            matcher.accept(byte)
        output.append(byte)
    return bytes(output + matcher.completion()).decode()


def parse_both_ways(toolset, text, step, complete):
    parser = toolset.parser()
    pieces = (text[at : at + step] for at in range(0, len(text), step))
    reply = sum(map(parser.feed, pieces), Reply()) + parser.finish(complete=complete)
    assert reply == toolset.parse(text, complete=complete), text
    return reply


def check(data):
    if len(data) < 2:
        return
    format, answer, toolset = CASES[data[0] % len(CASES)]
    text, step = text_from(data[2:], format), 1 + data[1] % 8
    parse_both_ways(toolset, text, step, complete=False)

    output = allowed_text(text, toolset)
    reply = parse_both_ways(toolset, output, step, complete=True)
    for call in reply.calls:
        jsonschema.validate(json.loads(call.arguments), SCHEMAS[call.name])
    if not reply.calls:
        assert reply.content == output, output
    if answer is None:
        assert not any(trigger in reply.content for trigger in format.triggers), output
    elif reply.content:
        assert isinstance(json.loads(reply.content), dict), output


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
