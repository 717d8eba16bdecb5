"""Small chat templates in the shapes of the real families', and a way to render them."""

from functools import cache

from transformers.utils.chat_template_utils import _compile_jinja_template

USER = {"role": "user", "content": "Hello?"}
TOOL_LIST = "{% if tools %}<|system|>{{ tools | tojson }}<|end_turn|>{% endif %}"
RAW = "{{ value if value is string else value | tojson }}"
JSON_ARGUMENTS = "{{ call.arguments | tojson }}"
JSON_CALL = '{"name": "{{ call.name }}", "arguments": ' + JSON_ARGUMENTS + "}"


def template(assistant, *, head=TOOL_LIST, opening="", ending="<|end_turn|>", other=None):
    """A template around the text of an assistant's turn. A `¶` is a line end that Jinja keeps."""
    other = other or "<|{{ m.role }}|>{{ m.content }}<|end_turn|>"
    text = (
        f"{head}{{% for m in messages %}}{{% if m.role == 'assistant' %}}"
        f"<|assistant|>{assistant}{ending}{{% else %}}{other}{{% endif %}}{{% endfor %}}"
        f"{{% if add_generation_prompt %}}<|assistant|>{opening}{{% endif %}}"
    )
    return text.replace("¶", "{{ '\\n' }}")


def calls(each, separator="", before="", after=""):
    """The turn's calls, if it has any. `each` sees the function as `call`, and its id as `id`."""
    return (
        f"{{% if m.tool_calls %}}{before}{{% for whole in m.tool_calls %}}"
        f"{{% set call = whole.function %}}{{% set id = whole.id %}}{each}"
        f"{{% if not loop.last %}}{separator}{{% endif %}}{{% endfor %}}{after}{{% endif %}}"
    )


def members(each, separator=""):
    return (
        f"{{% for key, value in call.arguments.items() %}}{each}"
        f"{{% if not loop.last %}}{separator}{{% endif %}}{{% endfor %}}"
    )


def refusing(condition):
    return f"{{% if {condition} %}}{{{{ raise_exception('Refused.') }}}}{{% endif %}}"


CONTENT = "{{ m.content or '' }}"
TAGGED_JSON = calls(f"<tool_call>¶{JSON_CALL}¶</tool_call>", "¶")
THOUGHT = "{% if m.reasoning_content %}<think>¶{{ m.reasoning_content }}¶</think>¶¶{% endif %}"
_GEMMA_VALUE = (
    '{% macro show(v) %}{% if v is string %}<|"|>{{ v }}<|"|>{% elif v is mapping %}{{ "{" }}'
    "{% for k in v %}{{ k }}:{{ show(v[k]) }}{{ '' if loop.last else ',' }}{% endfor %}}"
    "{% elif v is sequence %}[{% for i in v %}{{ show(i) }}{{ '' if loop.last else ',' }}"
    "{% endfor %}]{% else %}{{ v | tojson }}{% endif %}{% endmacro %}"
)
_NESTED_VALUE = (
    "{% macro show(v) %}{% if v is string %}{{ v }}{% elif v is mapping %}"
    "{% for k in v %}<x:{{ k }}>{{ show(v[k]) }}</x:{{ k }}>{% endfor %}{% elif v is sequence %}"
    "{% for i in v %}<x:item>{{ show(i) }}</x:item>{% endfor %}{% else %}{{ v | tojson }}"
    "{% endif %}{% endmacro %}"
)
_CDATA = (
    "{% if value is string and ('<' in value or '&' in value or '\\n' in value) %}"
    "<![CDATA[{{ value }}]]>{% else %}{{ value }}{% endif %}"
)

SHAPES = {
    "tagged JSON": template(THOUGHT + CONTENT + TAGGED_JSON),
    "bare JSON, one call a turn": template(
        refusing("m.tool_calls and m.tool_calls | length > 1")
        + "{% if not m.tool_calls %}{{ m.content }}{% endif %}"
        + calls('{"name": "{{ call.name }}", "parameters": ' + JSON_ARGUMENTS + "}")
    ),
    "list with ids": template(
        CONTENT
        + calls(
            refusing("id | length != 9") + JSON_CALL[:-1] + ', "id": "{{ id }}"}',
            ", ",
            "[TOOL_CALLS][",
            "]",
        )
    ),
    "list between tags": template(CONTENT + calls(JSON_CALL, ", ", "<CALLS>[", "]</CALLS>")),
    "list after a word": template(CONTENT + calls(JSON_CALL, ", ", " functions[", "]")),
    "indented list in a fence": template(
        CONTENT
        + calls(
            '{{ {"tool_name": call.name, "parameters": call.arguments} | tojson(indent=4)'
            " | indent(4, true) }}",
            ",¶",
            "¶Action:¶```json¶[¶",
            "¶]```¶",
        )
    ),
    "name as the key": template(
        CONTENT + calls('{"{{ call.name }}": ' + JSON_ARGUMENTS + "}", ", ", "<|a|>[", "]<|b|>")
    ),
    "whole call as JSON": template(CONTENT + calls("<call>{{ whole | tojson }}</call>", "¶")),
    "arguments as text": template(
        CONTENT
        + calls(
            "<|call|>{{ 'function<|sep|>' + call.name + '\\n```json\\n' + call.arguments }}"
            "¶```<|call_end|>",
            "¶",
            "<|calls|>",
            "<|calls_end|>",
        )
    ),
    "name only in the id": template(
        CONTENT + calls(f"<|call|>{{{{ id }}}}<|args|>{JSON_ARGUMENTS}<|call_end|>")
    ),
    "a turn for each call": template(
        CONTENT + calls("<|message_sep|>¶¶function call<|role_sep|>¶" + JSON_CALL)
    ),
    "action and input": template(
        CONTENT + calls("¶Action: {{ call.name }}¶Action Input: " + JSON_ARGUMENTS)
    ),
    "recipients": template(
        "{% if m.content %}>>>all¶{{ m.content }}{% endif %}"
        + calls(">>>{{ call.name }}¶" + JSON_ARGUMENTS),
        opening=">>>",
    ),
    "channels": template(
        "{% if m.thinking %}<|channel|>analysis<|message|>{{ m.thinking }}<|end|>"
        "<|start|>assistant{% endif %}{% if m.tool_calls %}"
        "{% set call = m.tool_calls[0].function %}"
        " to=functions.{{ call.name }}<|channel|>commentary json<|message|>"
        + JSON_ARGUMENTS
        + "<|call|>{% else %}<|channel|>final<|message|>{{ m.content }}<|return|>{% endif %}",
        ending="",
    ),
    "parameters on their own lines": template(
        CONTENT
        + calls(
            "<tool_call>¶<function={{ call.name }}>¶"
            + members(
                "<parameter={{ key }}>¶{{ value | tojson if value is iterable and value is not "
                "string else value }}¶</parameter>¶"
            )
            + "</function>¶</tool_call>",
            "¶",
        )
    ),
    "keys and values": template(
        CONTENT
        + calls(
            "¶<use>{{ call.name }}¶" + members(f"<k>{{{{ key }}}}</k>¶<v>{RAW}</v>¶") + "</use>"
        )
    ),
    "typed parameters": template(
        CONTENT
        + calls(
            '<invoke name="{{ call.name }}">¶'
            + members(f'<p name="{{{{ key }}}}" raw="{{{{ value is string | lower }}}}">{RAW}</p>¶')
            + "</invoke>¶",
            before="¶¶<calls>¶",
            after="</calls>",
        )
    ),
    "nested tags": template(
        CONTENT + calls('<run name="{{ call.name }}">{{ show(call.arguments) }}</run>'),
        head=_NESTED_VALUE + TOOL_LIST,
    ),
    "character data": template(
        CONTENT
        + calls(
            '<function name="{{ call.name }}">'
            + members(f'<param name="{{{{ key }}}}">{_CDATA}</param>')
            + "</function>",
            "¶",
        )
    ),
    "a quote token": template(
        CONTENT + calls("<|tool_call>call:{{ call.name }}{{ show(call.arguments) }}<tool_call|>"),
        head=_GEMMA_VALUE + TOOL_LIST,
    ),
    "Python list": template(
        CONTENT
        + calls(
            "{{ call.name }}(" + members("{{ key }}={{ value | tojson }}", ", ") + ")",
            ", ",
            "<|calls|>[",
            "]<|calls_end|>",
        )
    ),
    "bare Python list": template(
        "{% if not m.tool_calls %}{{ m.content }}{% endif %}"
        + calls(
            "{{ call.name }}(" + members("{{ key }}={{ '%r' % (value,) }}", ", ") + ")",
            ", ",
            "[",
            "]",
        )
    ),
    "content between two markers": template(
        "{% if m.tool_calls %}<|text|>{{ m.content or '' }}<|calls|>{% else %}{{ m.content }}"
        "{% endif %}" + calls(JSON_CALL)
    ),
    "Python dict": template(
        CONTENT + calls("<fn {{ call.name }}>{{ dict(call.arguments.items()) }}</fn>")
    ),
}

_compiled = cache(_compile_jinja_template)


def render(text, messages, tools=None, *, prompt=True):
    """The conversation as transformers renders it."""
    return _compiled(text).render(messages=messages, tools=tools, add_generation_prompt=prompt)


def reply(text, tools, **turn):
    """What the model writes for this turn of the assistant."""
    whole = render(text, [USER, {"role": "assistant", **turn}], tools, prompt=False)
    return whole.removeprefix(render(text, [USER], tools))
