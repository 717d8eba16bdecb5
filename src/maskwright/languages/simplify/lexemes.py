"""Merges the parts of a graph that work character by character into `Text` nodes.

The kernel keeps a mask for each state of a `Text`, and has to work where a token leaves one. So an
identifier, a number, a string or a run of spaces should be one node, however many rules spell it.
But one that is used in several places should stay a node of its own, so that they share its masks,
and words are cheapest as `Literals`. These choices bear on speed only.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from maskwright.languages.simplify.equations import System
from maskwright.languages.simplify.graph import EMPTY, GrammarGraph
from maskwright.languages.simplify.traits import Traits, of_leaf, of_options, of_repeat, of_series
from maskwright.languages.simplify.walks import components, is_cycle, reachable
from maskwright.languages.texts import compact_union
from maskwright.program import regular
from maskwright.program.nodes import Literals, OneOf, Repeat, Series, Text
from maskwright.program.regular import Regular

_LINEAR_NODES = 100
_LINEAR_RULES = 8


def merge_lexemes(graph: GrammarGraph, root: int) -> None:
    """Redefine as texts the nodes that are best run as one automaton."""
    lexemes = _Lexemes(graph, root)

    def parts_outside_lexemes(index: int) -> Sequence[int]:
        return () if index in lexemes.whole else graph.parts(index)

    outermost = [at for at in reachable([root], parts_outside_lexemes) if at in lexemes.whole]
    for index, language in zip(outermost, list(map(lexemes.language, outermost)), strict=True):
        graph.nodes[index] = Text(language)


class _Lexemes:
    """Finds the `Traits` of each regular node, parts first, and the nodes to run `whole`."""

    def __init__(self, graph: GrammarGraph, root: int) -> None:
        self.whole: set[int] = set()
        self._graph = graph
        self._traits: dict[int, Traits | None] = {}
        self._languages: dict[int, Regular] = {}
        groups = components([root], graph.parts)
        self._uses: Counter[int] = Counter()
        for group in groups:
            members = set(group)
            self._uses.update([p for at in group for p in graph.parts(at) if p not in members])
        for group in groups:
            if is_cycle(group, graph.parts):
                self._study_cycle(group)
            elif group[0] not in self._traits:
                self._study(group[0])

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

    def _study(self, index: int) -> None:
        node = self._graph.nodes[index]
        parts = [self._traits.get(part) for part in self._graph.parts(index)]
        known = [traits for traits in parts if traits is not None]
        traits: Traits | None = None
        if not isinstance(node, (Series, OneOf, Repeat)):
            traits = of_leaf(node)
        elif isinstance(node, OneOf) and len(parts) == 1:
            traits = parts[0]
        elif len(known) == len(parts):
            if isinstance(node, Repeat):
                traits = of_repeat(known[0], node.least, node.most)
            else:
                traits = of_series(known) if isinstance(node, Series) else of_options(known)
            if traits is not None and traits.is_lexeme:
                self.whole.add(index)
        self._traits[index] = traits
        if isinstance(node, Series) and index not in self.whole:
            self._group_runs(index, node.parts)
        self._note_sharing(index)

    def _note_sharing(self, index: int) -> None:
        traits = self._traits[index]
        if traits is not None and traits.wide and self._uses[index] > 1:
            self._traits[index] = traits._replace(shared=True)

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
            self._graph.nodes[index] = Series(tuple(steps))

    def _runs(self, parts: tuple[int, ...]) -> Iterator[tuple[list[int], Traits | None]]:
        run: list[int] = []
        so_far = previous = None
        for part in parts:
            traits, longer = self._traits.get(part), None
            if traits is not None and so_far is not None and previous is not None:
                continues_word = previous.begins_word and traits.is_word_like
                following = traits._replace(shared=False) if continues_word else traits
                longer = of_series([so_far, following], nested=False)
            if longer is not None and longer.is_plain:
                run.append(part)
                so_far = longer
            else:
                yield run, so_far
                run, so_far = [part], traits
            previous = traits
        yield run, so_far

    def _study_cycle(self, group: list[int]) -> None:
        solutions = self._as_loops(group)
        for member in group:
            if member in solutions:
                self._graph.define(member, solutions[member])
                self._study(member)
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
        self._study_new(loops)
        if not all(loop == EMPTY or loop in self.whole for loop in loops):
            return {}
        solutions = system.solve(equations)
        self._study_new(list(solutions.values()))
        return solutions

    def _study_new(self, roots: list[int]) -> None:
        def unstudied_parts(index: int) -> Sequence[int]:
            return () if index in self._traits else self._graph.parts(index)

        for (index,) in components(roots, unstudied_parts):
            if index not in self._traits:
                self._study(index)
