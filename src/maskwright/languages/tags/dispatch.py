"""The formats in which the output is free until a trigger, and must then follow that trigger."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Protocol

from maskwright.languages.context import Context
from maskwright.languages.tags.fields import Field
from maskwright.languages.tags.markers import Ends, Markers
from maskwright.program.regular import Regular

Write = Callable[[Field, Ends], int]


class TagReader(Protocol):
    """Gives the text or the token that a tag begins with, and the node for the rest of it."""

    def begin(self, tag: Field) -> str | frozenset[int]: ...
    def after_begin(self, tag: Field) -> int: ...


class Dispatcher:
    """Each method takes a format, and returns its node in the graph."""

    def __init__(self, context: Context, markers: Markers, tags: TagReader) -> None:
        self._context = context
        self._graph = context.graph
        self._markers = markers
        self._tags = tags

    def triggered_tags(self, format: Field, tags: Field, ends: Ends) -> int:
        """`triggered_tags`. The legacy form keeps its `tags` under another name."""
        graph, markers = self._graph, self._markers
        triggers = {item.marker() for item in format.get("triggers").some_items()}
        remainders: dict[str, list[int]] = defaultdict(list)
        tails = []
        for tag in tags.some_items():
            begin = self._tags.begin(tag)
            if not isinstance(begin, str):
                raise tag.get("begin").error("a token can begin a tag in token_triggered_tags only")
            trigger = self._trigger_of(begin, triggers, tag)
            tails.append((begin, self._tags.after_begin(tag)))
            # A trigger that ends inside a special token's spelling is followed by the whole begin.
            cut = len(begin) if markers.splits_token(begin, len(trigger)) else len(trigger)
            remainders[begin[:cut]].append(
                graph.series([markers.literal(begin[cut:]), tails[-1][1]])
            )

        once = format.get("stop_after_first", False).flag()
        continuations = {start: graph.one_of(options) for start, options in remainders.items()}
        excluded = [*format.get("excludes", []).markers(), *ends.texts]
        free = self._in_text(format, continuations, triggers, excluded, once)
        if not format.get("at_least_one", False).flag():
            return free
        first = graph.one_of([graph.series([markers.literal(b), tail]) for b, tail in tails])
        return first if once else graph.series([first, free])

    def token_triggered_tags(self, format: Field, ends: Ends) -> int:
        """`token_triggered_tags`."""
        graph, markers = self._graph, self._markers
        triggers = markers.ids(format.get("trigger_tokens").some_items())
        options = []
        for tag in format.get("tags").some_items():
            begin = self._tags.begin(tag)
            if isinstance(begin, str):
                raise tag.get("begin").error("in token_triggered_tags, a tag begins with a token")
            if self._context.tokens is not None and not begin <= triggers:
                raise tag.get("begin").error("this token is not among the trigger_tokens")
            options.append(graph.series([markers.token(begin), self._tags.after_begin(tag)]))

        once, first = format.get("stop_after_first", False).flag(), graph.one_of(options)
        free = self._among_tokens(format, first, triggers | ends.tokens, once)
        if not format.get("at_least_one", False).flag():
            return free
        return first if once else graph.series([first, free])

    def dispatch(self, format: Field, ends: Ends, write: Write) -> int:
        """`dispatch`. `ends` binds its rules' formats but, as in XGrammar, not its free text."""
        options = defaultdict(list)
        for trigger, content in _rules(format):
            options[trigger.marker()].append(write(content, ends))
        continuations = {trigger: self._graph.one_of(nodes) for trigger, nodes in options.items()}
        excluded, once = format.get("excludes", []).markers(), not format.get("loop", True).flag()
        return self._in_text(format, continuations, set(continuations), excluded, once)

    def token_dispatch(self, format: Field, ends: Ends, write: Write) -> int:
        """`token_dispatch`. `ends` binds its rules' formats, but not its free tokens."""
        graph, markers = self._graph, self._markers
        triggers: set[int] = set()
        options = []
        for trigger, content in _rules(format):
            triggers |= (ids := markers.ids([trigger]))
            options.append(graph.series([markers.token(ids), write(content, ends)]))
        once = not format.get("loop", True).flag()
        return self._among_tokens(format, graph.one_of(options), frozenset(triggers), once)

    def _trigger_of(self, begin: str, triggers: set[str], tag: Field) -> str:
        self._graph.spend(len(triggers) // 32)
        fitting = [trigger for trigger in triggers if begin.startswith(trigger)]
        if len(fitting) != 1:
            how_many = "more than one trigger" if fitting else "no trigger"
            raise tag.get("begin").error(f"{how_many} is a start of {json.dumps(begin)}")
        return fitting[0]

    def _in_text(
        self,
        format: Field,
        continuations: Mapping[str, int],
        triggers: set[str],
        excluded: list[str],
        once: bool,
    ) -> int:
        """Free text, in which each key of `continuations` is followed by its node."""
        graph, markers = self._graph, self._markers
        free = markers.free_text([*triggers, *excluded])
        groups: dict[Regular, dict[str, int]] = defaultdict(dict)
        for start, continuation in continuations.items():
            graph.spend((len(excluded) + len(triggers)) // 32)
            trigger = start if start in triggers else next(filter(start.startswith, triggers))
            if any(marker in trigger for marker in excluded):
                note = f"the trigger {json.dumps(trigger)} holds a text that is excluded there"
                self._context.warnings.append(f"{format.location}: {note}, so it never occurs")
            else:
                groups[free.before(trigger)][start] = continuation
        special = markers.special_text([*triggers, *excluded])
        leading = special.then(
            lambda narrow: graph.one_of(
                markers.text_then(narrow(before), group) for before, group in groups.items()
            )
        )
        rest = special.then(lambda narrow: graph.text(narrow(free.language)))
        return (
            graph.one_of([leading, rest]) if once else graph.series([graph.repeat(leading), rest])
        )

    def _among_tokens(
        self, format: Field, triggered: int, barred: frozenset[int], once: bool
    ) -> int:
        """Free tokens, among which the node `triggered` may stand."""
        graph, markers = self._graph, self._markers
        excluded = markers.ids(format.get("exclude_tokens", []).items())
        free = markers.other_token(barred | excluded)
        if once:
            return graph.series([graph.repeat(free), graph.repeat(triggered, 0, 1)])
        return graph.repeat(graph.one_of([free, triggered]))


def _rules(format: Field) -> list[list[Field]]:
    rules = format.get("rules").some_items()
    for rule in rules:
        if len(rule.items()) != 2:
            raise rule.error("a rule is a list of a trigger and a format")
    return [rule.items() for rule in rules]
