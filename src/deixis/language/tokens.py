"""English words as the grammar's terminals. Many are several words long, such as "to the left of"."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from lark import Token

from deixis.language import lexicon as known
from deixis.language.inflection import is_participle, singular


def any_of(wordings: Iterable[str]) -> str:
    """A pattern that prefers the longest."""
    return f"(?:{'|'.join(sorted(wordings, key=lambda wording: (-len(wording), wording)))})"


_DETERMINER = any_of(known.DETERMINERS)
_NUMBER = rf"(?:\d+|{any_of(known.NUMBERS)})"
_ORDINAL = rf"(?:\d+(?:st|nd|rd|th)|{any_of(known.ORDINALS)})"
_FRAME = r"(?:the |this )?(?:picture|photo|photograph|image|pic|frame|screen|scene|shot|group|line|row)"
_SIDE = (
    rf"(?:(?:left|right)(?! {any_of(known.BODY_PARTS - {'hand'})}\b)(?: hand(?= side| \w+ corner))?(?! hand))"
)
_PLACE = rf"(?:{_SIDE}|{any_of(known.PLACES.keys() - {'left', 'right'})})"
_PLACES = rf"{_PLACE}(?: {_PLACE})?(?: side| corner| edge| end)?(?: of {_FRAME})?"
_TOWARDS = r"(?:(?:on|in|at|to|towards?|from) )"
_FAR = r"(?:(?:very |the )*(?:far|extreme|very|furthest|farthest|further|farther|most|all the way) )"
_VIEWER = r"(?:us|me|(?:the )?(?:camera|viewer|front|screen))"
_CLOSE = r"(?:(?:right|just|directly|immediately|immediate) )?"

_TERMINALS = {
    "WRITING": r'"[^"]*"',
    "COMMA": r",",
    "SKIP": rf"in {_FRAME}(?! (?:on|in|at|of)\b)"
    rf"|please|thanks|thank you|for me|to me(?= *$)|for you|um+|uh+|really"
    r"|now|(?:right |over |up |down |back |in )*(?:there|here)",
    "EXCEPT": r"except(?: for)?|apart from|aside from|other than|excluding|besides"
    r"|but not(?= the| that| him| her)"
    rf"|but(?= (?:the|that|this|those|him|her|number|{_NUMBER})\b| \")",
    "LACKING": r"without|(?:with|wearing|has|in) neither|with no|(?:wearing|has|have|holding) no"
    r"|no|lacking|minus|sans",
    "HEDGE": r"can not|not (?:all|fully|completely|entirely|quite|sure)",  # these rule nobody out
    "NOT": rf"(?:not|never|neither|non)"
    rf"(?: {any_of(known.POSTURES)}(?= (?:next|beside|behind|near|between)\b))?",
    "ROW": rf"(?:of )?{_TOWARDS}?(?:the )?(?:front|back|top|bottom|last|rear|{_ORDINAL}) row",
    "DEGREE": rf"(?:closest|nearest|closer|nearer)(?: to)? {_VIEWER}"
    rf"|(?:furthest|farthest|further|farther)(?: away)? from {_VIEWER}|(?:furthest|farthest) away"
    rf"|middle(?=(?: one)? of (?:the )?(?:three|five|3|5)\b)",
    "BETWEEN": r"(?:in )?between|in the (?:middle|center|centre) of(?= (?:the )?(?:two|2|other)\b)",
    "OWN_SIDE": rf"(?:on|to|at) (?:his|her|their) {_CLOSE}(?:left|right)(?: hand side| side)?(?= ,| and\b|$)",
    "RELATION": rf"{_CLOSE}(?:(?:on|to|at) )?(?:the )?{_CLOSE}(?:left|right)"
    rf"(?: hand)?(?: side)? of(?! {_FRAME}\b)"
    rf"|{_CLOSE}{any_of(known.RELATIONS)}(?! {_FRAME}\b)(?= \w| \")|(?:closest|nearest)(?= the \w)"
    rf"|{any_of(known.DEGREES)} than",
    "ORDINAL": rf"(?:{_ORDINAL} (?:to |from )?|next to )last|last"
    rf"|{_ORDINAL}(?! base)|{_NUMBER}(?= (?:in )?from\b)",
    "EXTREME": rf"{_TOWARDS}?{_FAR}{_TOWARDS}?(?:the )?{_PLACES}",
    "PLACE": rf"{_TOWARDS}(?:the |my |your |our )?{_PLACES}(?! (?:seat|of(?! the \w+ row))\b)"
    rf"|(?:on|to) (?:his|her) {_SIDE}",
    "BARE_PLACE": rf"{_PLACES}(?! (?:of|to|turned)\b)",
    "PARTITIVE": rf"(?:out )?of(?= (?:the|these|those|them|all|{_NUMBER})\b)",
    "ALL": r"(?:all|every|each|both)(?: of)?|(?:group|bunch|crowd|line|row) of",
    "NUMBER": rf"(?:pair|couple) of|{_NUMBER}(?! (?:years?|o ?clock)\b)",
    "AND": r"and|or|nor|as well as|plus|along with|together with|but",
    "WHO": r"(?:(?:who|which|that) )?(?:is|are|was|were|does|do|seems to be|appears to be)"
    r"|who|that(?= has| have| wears)",
    "OPENER": any_of({*known.DESCRIBERS, *known.PREPOSITIONS}),
    "DETERMINER": _DETERMINER,
    "WORD": rf"(?:{any_of(known.COLOUR_WORDS)} and (?={any_of(known.COLOUR_WORDS)}\b))?\S+",
}
_SCANNER = re.compile("|".join(rf"(?P<{name}>(?:{pattern})(?= |$))" for name, pattern in _TERMINALS.items()))
_TURNED = frozenset(("facing", "looking", "pointing", "turned", "leaning", "walking", "his", "her", "their"))
_STARTS = (None, "EXCEPT", "ALSO", "RELATION", "BETWEEN")


def tokenise(words: Sequence[str]) -> Iterator[Token]:
    """`words` may hold writing, in double quotes."""
    found = [(each.lastgroup or "", each[0]) for each in _SCANNER.finditer(" ".join(words))]
    found = [each for each in found if each[0] != "SKIP"]
    last: Token | None = None
    in_head, negated = True, ""
    for index, (kind, text) in enumerate(found):
        kind = _in_context(kind, text, last, found[index + 1 : index + 6], in_head)
        if kind == "OPENER" and _involves_someone(text, found[index + 1 : index + 6]):
            kind = "RELATION"
        if text in ("or", "nor") and negated and (kind != "JOIN" or negated == "name"):
            kind = "NOT"  # "neither sitting nor standing", "not a boy or a girl"
        if kind == "LACKING":
            yield Token("NOT", "not")
            kind, text = (
                "OPENER",
                "with"
                if text == "no"
                else text.replace("without", "with").removesuffix(" no").removesuffix(" neither"),
            )
            text = text if text in known.DESCRIBERS else "with"
        in_head = kind in _STARTS or (in_head and kind not in ("OPENER", "NOT", "WHO"))
        if kind == "NOT" or (last is not None and last.type == "NOT") or found[index][0] == "LACKING":
            negated = "clause" if kind == "OPENER" else "name"
        elif kind not in ("WORD", "DETERMINER", "JOIN"):
            negated = ""
        yield (last := Token(kind, text))


def _in_context(
    kind: str, text: str, last: Token | None, ahead: Sequence[tuple[str, str]], in_head: bool
) -> str:
    before, (next_kind, following) = last.split()[-1] if last else "", ahead[0] if ahead else (None, "")
    match kind:
        case "AND":
            return _conjunction(
                text,
                ahead,
                in_head and last is not None and before not in known.ATTRIBUTES | known.BELONGINGS,
            )
        case "HEDGE":
            return "WORD"
        case "BARE_PLACE":
            # "A red top" and "his back" are not places, and nor is where someone is looking.
            is_word = text in ("top", "back", "front") and last is not None and last.type != "DETERMINER"
            is_word |= not in_head and last is not None and last.type in ("DETERMINER", "OPENER")
            return "WORD" if is_word or before in _TURNED else "PLACE"
        case "PLACE" if before in _TURNED - {"leaning", "walking"}:
            return "WORD"
        case "NUMBER" if not in_head or (text == "one" and next_kind != "PARTITIVE"):
            return "WORD"
        case "ALL" if last is not None and last.type == "WORD":
            return "WORD"
        case "PARTITIVE" | "ALL" if not in_head:
            return "WORD"
        case "ORDINAL" if not in_head and next_kind == "WORD":
            return "WORD"
        case "DETERMINER" if text == "her" and next_kind not in ("WORD", "BARE_PLACE"):
            return "WORD"
        case "WORD" if text in known.DEGREES:
            describes_a_garment = not in_head and next_kind == "WORD"
            is_noun = text in known.ALSO_NOUNS and next_kind != "WORD"
            return "WORD" if describes_a_garment or is_noun or following in known.BELONGINGS else "DEGREE"
        case "WORD" if is_participle(text) or text == "seated":
            awaits_a_noun = (
                last is None or last.type in ("DETERMINER", "OPENER") or before in known.ATTRIBUTES
            )
            qualifies = awaits_a_noun and next_kind == "WORD" and (last is not None or _is_person(following))
            is_noun = last is not None and last.type == "DETERMINER"
            return "WORD" if qualifies or is_noun else "OPENER"
    return kind


def _conjunction(text: str, ahead: Sequence[tuple[str, str]], after_a_noun: bool) -> str:
    """ALSO begins another referent, COMMA says more of this one, and JOIN goes on with a list."""
    kinds = [kind for kind, _ in ahead]
    if not ahead or kinds[0] in (
        "OPENER",
        "NOT",
        "LACKING",
        "WHO",
        "RELATION",
        "BETWEEN",
        "PLACE",
        "OWN_SIDE",
    ):
        return "COMMA"
    if is_participle(ahead[0][1]) or text == "but":
        return "COMMA"
    end = next(
        (place for place, kind in enumerate(kinds) if kind in ("OPENER", "RELATION", "COMMA")), len(ahead)
    )
    words = [word for _, word in ahead[:end]]
    if words and (words[-1] in known.BELONGINGS or words[-1] in known.COLOUR_WORDS):
        return "JOIN"
    names_someone = any(map(_is_person, words)) and words[0] not in ("a", "an", "another", "others")
    names_a_role = words[:1] == ["the"] and words[-1].endswith(("er", "or", "ee", "ist", "man"))
    return "ALSO" if after_a_noun or names_a_role or kinds[0] == "WRITING" or names_someone else "JOIN"


def _involves_someone(opener: str, ahead: Sequence[tuple[str, str]]) -> bool:
    """As in "holding the baby" or "talking to the man". That person must not be taken for the subject."""
    words = [text for _, text in takewhile(lambda token: token[0] in ("DETERMINER", "WORD", "NUMBER"), ahead)]
    if opener in ("in", "wearing", "whose") or words[:1] != ["the"]:
        return False
    return _is_person(words[-1]) or (len(words) > 2 and _is_person(words[-2]) and is_participle(words[-1]))


def _is_person(word: str) -> bool:
    return singular(word) in known.PERSON_NOUNS or word in ("him", "them")
