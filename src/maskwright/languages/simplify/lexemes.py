"""Merges the parts of a graph that work character by character into `Text` nodes.

The kernel caches the tokens that stay inside a `Text`, but must parse each token that crosses from
one node into the next. So an identifier, a number, a string or a run of spaces should be one node,
however many rules spell it. One that is used in several places stays a node of its own, so that
those places share its cached masks, and keywords stay `Literals`. These choices bear on speed only.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from maskwright.languages.simplify.equations import System
from maskwright.languages.simplify.graph import EMPTY, GrammarGraph
from maskwright.languages.simplify.traits import Traits, of_leaf, of_options, of_repeat, of_series
from maskwright.languages.simplify.walks import components, reachable
from maskwright.languages.texts import compact_union
from maskwright.program import regular
from maskwright.program.nodes import Literals, OneOf, Repeat, Series, Text
from maskwright.program.regular import Regular

_LINEAR_NODES = 100
_LINEAR_RULES = 8


def merge_lexemes(graph: GrammarGraph, roots: list[int]) -> None:
    """Redefine as texts the nodes that are best run as one automaton."""
    lexemes = _Lexemes(graph, roots)

    def parts_outside_lexemes(index: int) -> Sequence[int]:
        return () if index in lexemes.whole else graph.parts(index)

    outermost = [at for at in reachable(roots, parts_outside_lexemes) if at in lexemes.whole]
    for index, language in zip(outermost, list(map(lexemes.language, outermost)), strict=True):
        graph.replace(index, Text(language))


class _Lexemes:
    """Finds the `Traits` of each regular node, parts first, and the nodes to run `whole`."""

    def __init__(self, graph: GrammarGraph, roots: list[int]) -> None:
        self.whole: set[int] = set()
        self._graph = graph
        self._traits: dict[int, Traits | None] = {}
        self._languages: dict[int, Regular] = {}
        groups = components(roots, graph.parts)
        uses: list[int] = []
        for group in groups:
            if len(group) == 1:
                uses += graph.edges[group[0]]
            else:
                members = set(group)
                uses += [part for at in group for part in graph.edges[at] if part not in members]
        self._uses = Counter(uses)
        for group in groups:
            if len(group) > 1 or group[0] in graph.edges[group[0]]:
                self._summarize_cycle(group)
            elif group[0] not in self._traits:
                self._summarize(group[0])

    def language(self, index: int) -> Regular:
        """The language of a node that has traits."""
        index = self._graph.resolve(index)
        if index not in self._languages:
            match self._graph.nodes[index]:
                case Text(language):
                    pass
                case Literals(texts):
                    language = compact_union([regular.text(text) for text in texts])
                case OneOf(options):
                    language = compact_union(list(map(self.language, options)))
                case Repeat(body, least, most):
                    language = regular.repeat(self.language(body), least, most)
                case _:
                    parts = list(map(self.language, self._graph.parts(index)))
                    language = regular.concat(*parts) if parts else regular.EMPTY
            self._languages[index] = language
        return self._languages[index]

    def _summarize(self, index: int) -> None:
        node, edges = self._graph.nodes[index], self._graph.edges[index]
        traits: Traits | None = None
        if not isinstance(node, (Series, OneOf, Repeat)):
            traits = of_leaf(node)
        elif type(node) is OneOf and len(edges) == 1:
            traits = self._traits.get(edges[0])
        elif len(parts := list(filter(None, map(self._traits.get, edges)))) == len(edges):
            if type(node) is Repeat:
                traits = of_repeat(parts[0], node.least, node.most)
            else:
                traits = of_series(parts) if type(node) is Series else of_options(parts)
            if traits is not None and traits.is_lexeme:
                self.whole.add(index)
        if type(node) is Series and index not in self.whole:
            self._traits[index] = traits
            self._group_runs(index, edges)
            traits = self._traits[index]
        if traits is not None and traits.wide and self._uses[index] > 1:
            traits = traits._replace(shared=True)
        self._traits[index] = traits

    def _group_runs(self, index: int, parts: tuple[int, ...]) -> None:
        """Make one lexeme of each run of parts that belong together."""
        steps: list[int] = []
        for run, traits in self._runs(parts):
            if len(run) < 2 or traits is None or not traits.is_lexeme:
                steps += run
                continue
            lexeme = index if len(run) == len(parts) else self._graph.add(Series(tuple(run)))
            self._traits[lexeme] = traits
            self.whole.add(lexeme)
            steps.append(lexeme)
        if 1 < len(steps) < len(parts):
            self._graph.replace(index, Series(tuple(steps)))

    def _runs(self, parts: tuple[int, ...]) -> Iterator[tuple[list[int], Traits | None]]:
        run: list[int] = []
        so_far = previous = None
        for part in parts:
            traits, longer = self._traits.get(part), None
            if traits and so_far and previous and so_far.is_plain and not traits.wordy:
                if not traits.shared:
                    longer = of_series([so_far, traits], nested=False)
                elif previous.begins_word and traits.is_word_like:
                    longer = of_series([so_far, traits._replace(shared=False)], nested=False)
            if longer is not None:
                run.append(part)
                so_far = longer
            else:
                yield run, so_far
                run, so_far = [part], traits
            previous = traits
        yield run, so_far

    def _summarize_cycle(self, group: list[int]) -> None:
        solutions = self._as_loops(group)
        for member in group:
            if member in solutions:
                self._graph.define(member, solutions[member])
                self._summarize(member)
                continue
            self._traits[member] = None
            if isinstance(node := self._graph.nodes[member], Series):
                self._group_runs(member, node.parts)

    def _as_loops(self, group: list[int]) -> dict[int, int]:
        """Loops for a small right-linear group, as in `ws ::= " " ws | ""`, if each is a lexeme."""
        graph, members = self._graph, set(group)
        if len(group) > _LINEAR_NODES or len(members & graph.rules.keys()) > _LINEAR_RULES:
            return {}
        system = System(graph, group, lambda last, before: graph.series([before, last]))
        for member in group:
            match graph.nodes[member]:
                case OneOf(options):
                    for option in options:
                        if option in members:
                            system.add_link(member, option, EMPTY)
                        else:
                            system.add_base(member, option)
                case Series(parts) if all(map(self._traits.get, parts[:-1])):
                    system.add_link(member, parts[-1], graph.series(parts[:-1]))
                case _:
                    return {}
        equations = system.eliminate()
        loops = [graph.repeat(equation.loop) for equation in equations]
        self._summarize_new(loops)
        if not all(loop == EMPTY or loop in self.whole for loop in loops):
            return {}
        solutions = system.solve(equations)
        self._summarize_new(list(solutions.values()))
        return solutions

    def _summarize_new(self, roots: list[int]) -> None:
        def unsummarized_parts(index: int) -> Sequence[int]:
            return () if index in self._traits else self._graph.parts(index)

        for (index,) in components(roots, unsummarized_parts):
            if index not in self._traits:
                self._summarize(index)
