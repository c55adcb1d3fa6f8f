"""The grammar of an English noun phrase, and how its parse becomes a tree.

A modifier belongs to the nearest noun before it, unless a comma has closed that noun's phrase.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, cast

from lark import Lark, Token, Transformer, UnexpectedInput, v_args
from lark.lexer import Lexer

from deixis.language import lexicon as known
from deixis.language.referents import Clause, Segment, negated, referent_of
from deixis.language.tokens import tokenise
from deixis.language.tree import (
    Condition,
    Description,
    Except,
    Not,
    Referent,
    Related,
    Tree,
    Union,
    Unreadable,
)

_GRAMMAR = r"""
    start: group (EXCEPT group)*
    group: referent (ALSO referent)*
    referent: COMMA* segment (COMMA+ segment?)*
    segment: _item+ link? | link
    _item: _name | _spot | clause | negation | WHO | PARTITIVE | ALL | NUMBER | JOIN
    _name: DETERMINER | WORD | ORDINAL | DEGREE
    _spot: PLACE | EXTREME | ROW | WRITING

    clause: OPENER+ (DETERMINER | WORD | JOIN)*
    negation: NOT (clause | _spot | name)
    name: _name+

    link: NOT? RELATION segment -> relation
        | NOT? BETWEEN segment (ALSO segment)? -> between
        | NOT? OWN_SIDE -> own_side

    %declare ALL ALSO BETWEEN COMMA DEGREE DETERMINER EXCEPT EXTREME JOIN NOT NUMBER OPENER ORDINAL OWN_SIDE
    %declare PARTITIVE PLACE RELATION ROW WHO WORD WRITING
"""
_BY_A_PERSON = {"under": "under", "over": "above", "by": "next to"}
_DEEPEST = 6  # relations within relations


def parse_english(words: Sequence[str]) -> Tree:
    """What the grammar does not know goes whole to the networks, unless it holds logic."""
    tokens = list(tokenise(words))
    while tokens and tokens[-1].type in ("ALSO", "JOIN", "WHO", "COMMA"):
        tokens.pop()
    if sum(token.type in ("RELATION", "BETWEEN", "EXCEPT") for token in tokens) > _DEEPEST:
        return Unreadable("too many relations")
    if not tokens:
        return Referent()
    try:
        return cast(Tree, _parser().parse(tokens))
    except UnexpectedInput:
        if any(token.type in ("NOT", "EXCEPT", "WRITING") for token in tokens):
            return Unreadable("what is ruled out")
        said = tuple(word for word in words if word != ",")
        return Referent(Description(qualifiers=said, words=said))


class _Tokens(Lexer):
    def __init__(self, _: object) -> None: ...

    def lex(self, tokens: Any, *_: Any) -> Iterator[Token]:
        yield from tokens


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer=_Tokens, transformer=_Builder())


@v_args(inline=True)
class _Builder(Transformer[Token, Tree]):
    def start(self, tree: Referent | Union | Except, *rest: Token | Referent | Union) -> Tree:
        for excluded in rest:
            if not isinstance(excluded, Token):
                tree = Except(tree, excluded)
        return tree

    def group(self, *items: Referent | Token) -> Tree:
        parts: list[Referent] = []
        for part in items:
            if isinstance(part, Referent):
                parts.append(_with_antecedent(part, parts[-1]) if parts else part)
        return parts[0] if len(parts) == 1 else Union(tuple(parts))

    def referent(self, *items: Segment | Token) -> Referent:
        return referent_of([item for item in items if isinstance(item, Segment)])

    def segment(self, *items: Token | Clause | Condition | list[Condition]) -> Segment:
        return Segment([each for item in items for each in (item if isinstance(item, list) else [item])])

    def clause(self, *tokens: Token) -> Clause:
        return Clause(tokens)

    def name(self, *tokens: Token) -> Segment:
        return Segment(list(tokens))

    def negation(self, _: Token, what: Token | Clause | Segment) -> list[Condition]:
        return [Not(condition) for condition in negated(what)]

    def relation(self, *items: Any) -> Condition:
        *_, said, landmark = items
        words = said.split()
        side = next((word for word in reversed(words) if word in ("left", "right")), None)
        wording = max((each for each in known.RELATIONS if said.endswith(each)), key=len, default=None)
        if words[-1] == "than":
            relation = words[0]
        elif wording:
            relation = known.RELATIONS[wording]
        else:
            relation = side or (
                "nearest" if words[-1] in known.DEGREES else _BY_A_PERSON.get(words[-1], "with")
            )
        return _maybe_not(items, Related(relation, (referent_of([landmark]),)))

    def between(self, *items: Any) -> Condition:
        landmarks = tuple(referent_of([item]) for item in items if isinstance(item, Segment))
        return _maybe_not(items, Related("between", landmarks))

    def own_side(self, *tokens: Token) -> Condition:
        words = tokens[-1].split()
        landmark = referent_of([Segment([Token("WORD", words[1])])])
        side = next(word for word in reversed(words) if word in ("left", "right"))
        return _maybe_not(tokens, Related(side, (landmark,), own_side=True))


def _maybe_not(items: Sequence[object], related: Related) -> Condition:
    return Not(related) if isinstance(items[0], Token) and items[0].type == "NOT" else related


def _with_antecedent(referent: Referent, earlier: Referent) -> Referent:
    """In "the man in red and the woman next to him", he is the man in red.

    He is pointed to and not copied, or a chain of such clauses would double with each one.
    """
    same = replace(earlier, conditions=(), refers_back=True)

    def resolved(condition: Condition) -> Condition:
        match condition:
            case Not(inner):
                return Not(resolved(inner))
            case Related(_, landmarks):
                return replace(
                    condition, landmarks=tuple(same if each.is_pronoun else each for each in landmarks)
                )
        return condition

    return replace(referent, conditions=tuple(map(resolved, referent.conditions)))
