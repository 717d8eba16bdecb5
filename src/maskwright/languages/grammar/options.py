"""The options in brackets after a rule's name, as llguidance and XGrammar write them."""

import re
from dataclasses import replace
from itertools import pairwise

from maskwright.languages.grammar.reader import Reader
from maskwright.languages.grammar.syntax import (
    Alternatives,
    Chain,
    Conditional,
    Definition,
    Expression,
    Loop,
    Name,
    Rules,
    Word,
)
from maskwright.program.regular import UNBOUNDED

_NAME = re.compile(r"\w+", re.ASCII)
_COUNT = re.compile(r"[0-9]{1,10}(?![0-9.])")

# They name parts of the output for the caller, and admit the same outputs.
_CAPTURES = ("capture", "stop_capture")
_HIDDEN_CAPTURES = "capture_hidden_"


class RuleOptions:
    """Reads the options, of which the opening bracket has been skipped."""

    def __init__(self, reader: Reader) -> None:
        self.stop: Expression | None = None
        """The value of `stop`, if that gave the marker."""
        self._lazy = False
        self._marker: Expression | None = None
        self._counts: dict[str, int] = {}
        self._read(reader)
        while reader.take(","):
            self._read(reader)
        reader.expect("]")

    def applied_to(self, rule: Definition) -> Definition:
        """The rule as a terminal, if an option says where it ends."""
        if not (self._lazy or self._counts or self.stop):
            return rule
        return replace(
            rule,
            terminal=True,
            may_use_rules=True,
            lazy=self._lazy,
            marker=self._marker,
            most_characters=self._counts.get("max_chars"),
            most_tokens=self._counts.get("max_tokens"),
        )

    def _read(self, reader: Reader) -> None:
        source, start = reader.source, reader.at
        if not (found := reader.match(_NAME)):
            raise reader.expected("an option, such as lazy")
        name = found[0]
        if name == "lazy":
            self._lazy = True
        elif name in ("suffix", "stop"):
            reader.expect("=")
            marker = reader.required_atom()
            if self._marker or self.stop:
                raise source.error("a rule can have only one suffix or stop", start)
            self.stop = marker if name == "stop" else None
            if marker != Word(""):  # To llguidance, an empty stop is the end of the output.
                self._lazy, self._marker = True, marker
        elif name in ("max_chars", "max_tokens"):
            reader.expect("=")
            count, least = reader.match(_COUNT), int(name == "max_tokens")
            if not count or not least <= int(count[0]) < UNBOUNDED:
                raise source.error(f"{name} must be a whole number from {least} up", start)
            self._counts[name] = int(count[0])
        elif name in _CAPTURES or name.startswith(_HIDDEN_CAPTURES):
            if reader.take("=") and not reader.match(_COUNT):
                reader.required_atom()
        elif name == "temperature":
            reason = "the option temperature is not supported, as a mask cannot change the sampler"
            raise source.unsupported(f"{reason}: set it on the request", start)
        else:
            raise source.unsupported(f"the option {name:.80} is not supported", start)


def write_stops_once(rules: Rules, stops: dict[str, str]) -> None:
    """Make `text "<end>"` spell the marker once, where `text` has `stop="<end>"`.

    llguidance takes a stop back out of the output, so its grammars write it again after the rule.
    `stops` has the text of each rule's stop.
    """
    written_again: set[str] = set()

    def changed(expression: Expression) -> Expression:
        match expression:
            case Alternatives(options):
                return Alternatives(tuple(map(changed, options)))
            case Loop(body=body) | Conditional(body=body):
                return replace(expression, body=changed(body))
            case Chain(items):
                steps = [changed(items[0])] if items else []
                for before, item in pairwise(items):
                    if isinstance(before, Name) and isinstance(item, Word):
                        stop = stops.get(before.name)
                        if stop and item.text.startswith(stop):
                            item = replace(item, text=item.text[len(stop) :])
                            written_again.add(before.name)
                    steps.append(changed(item))
                return Chain(tuple(steps))
        return expression

    for name, rule in rules.definitions.items():
        rules.definitions[name] = replace(rule, body=changed(rule.body))
    for name in written_again:
        rules.definitions[name] = replace(rules.definitions[name], marks_cut=True)
