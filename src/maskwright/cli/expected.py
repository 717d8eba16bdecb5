"""Names the terminals and rules that a grammar expected where a text left it."""

from collections import defaultdict

from maskwright.backends.native import NativeBackend
from maskwright.constraints import Grammar
from maskwright.languages.grammar.probes import Probe, lower_with_probes
from maskwright.limits import Limits
from maskwright.program.regular import ANYTHING, concat, intersection, text
from maskwright.program.solver import Solver
from maskwright.vocabulary import Vocabulary

_END = 256
_MOST_RULES = 8
_MOST_TERMINALS = 10


def expected_after(before: str, grammar: Grammar, limits: Limits) -> list[str]:
    """Lines that say what could have come after `before`, which starts an output."""
    program, probes = lower_with_probes(grammar, limits, _END + 1)
    tokens = [*(bytes([byte]) for byte in range(256)), *[b""] * (1 + len(probes))]
    special = range(_END, len(tokens))
    vocabulary = Vocabulary(tokens, eos_token_ids=[_END], special_token_ids=special)
    matcher = NativeBackend(vocabulary, limits).load(program).matcher()
    if not all(map(matcher.accept, before.encode())):
        return []

    def starting() -> list[Probe]:
        return [probe for at, probe in enumerate(probes, _END + 1) if matcher.validate([at])]

    if found := starting():
        return [f"expected: {_by_rule(found)}"]
    for start in reversed(range(len(before))):  # The text fails in the middle of a terminal.
        matcher.rollback(len(before[start].encode()))
        if found := starting():
            begun, solver = concat(text(before[start:]), ANYTHING), Solver(limits)
            inside = [
                probe
                for probe in found
                if probe.language is None
                or not solver.is_empty(intersection(probe.language, begun))
            ]
            if inside:
                return [f"expected: the rest of {_by_rule(inside)}"]
            return [f"expected: the rest of the ignored text, and then {_by_rule(found)}"]
    return []


def _by_rule(probes: list[Probe]) -> str:
    labels = defaultdict(list)
    for probe in probes:
        labels[probe.rule].append(probe.label)
    groups = [
        f"{_some(found, ' or ', _MOST_TERMINALS)} in {rule}" for rule, found in labels.items()
    ]
    return _some(groups, "; ", _MOST_RULES)


def _some(items: list[str], separator: str, most: int) -> str:
    more = [f"{len(items) - most} more"] if len(items) > most else []
    return separator.join(items[:most] + more)
