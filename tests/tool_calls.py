"""Puts texts to a toolset's constraint and its parser, through a vocabulary of single bytes."""

import json

from text_outputs import COMPILER, EOS

from maskwright.tools import Reply, ToolCall


def allows(toolset, text):
    tokens = [*text.encode(), EOS]
    return COMPILER.compile(toolset.constraint).matcher().validate(tokens) == len(tokens)


def read(toolset, text):
    """The reply, which must be allowed, and be the same when it comes a letter at a time."""
    assert allows(toolset, text), text
    parser = toolset.parser()
    streamed = sum(map(parser.feed, text), Reply()) + parser.finish()
    assert streamed == toolset.parse(text)
    for index, call in enumerate(streamed.calls):
        assert "".join(d.arguments for d in streamed.deltas if d.index == index) == call.arguments
    return streamed


def values(reply):
    """Each call's name and arguments."""
    return [(call.name, json.loads(call.arguments)) for call in reply.calls]


def written(toolset, arguments, name="f"):
    """One call, in the toolset's format."""
    return toolset.format.write([ToolCall(name, json.dumps(arguments, ensure_ascii=False))])
