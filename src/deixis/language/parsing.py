"""Split an English phrase into target, attributes, spatial relations and comparative, by rule.

Phrases that go with a gesture are short (3.7 words in YouRefIt), but spoken ones come wrapped in a
request, as in "could you pass me that cup, please". The wrapping is dropped.
"""

import re
from collections.abc import Sequence

from deixis.language import vocabulary as known
from deixis.results import Parse, Relation

_OPENING = re.compile(
    r"\b(?:(?:what|who|where)(?: is| are|'s)|(?:this|that|it|here|there|these|those)(?: is| are|'s)"
    r"(?= (?:the|a|an|my|your|our|his|her|their)\b))\b"
)
_FILLER = re.compile(
    r"\b(?:please|thanks|thank you|for me|to me|for you|um+|uh+|okay|ok|hey|just|now|"
    r"right(?= next| beside| behind| under| above| in front| by)|"
    r"(?:right |over |up |down |back |in )*(?:there|here))\b"
)
_MARKERS = sorted(
    (tuple(words.split()) for words in (*known.PREPOSITIONS, *known.DESCRIBERS, *known.ENDINGS)),
    key=len,
    reverse=True,
)


def parse_phrase(text: str | None) -> Parse:
    """`"the largest red bottle on the table"` gives bottle, red, (on, table) and largest."""
    plain = (text or "").lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    plain = _FILLER.sub(" ", _OPENING.sub(" ", plain))
    plain = re.sub(r"\b(left|right|top|bottom)[- ](?:(most)|hand(?= side)|hand(?= \w))\b", r"\1\2", plain)
    (_, head), *clauses = _clauses(_without_request(re.findall(r"[^\W_]+(?:['-][^\W_]+)*", plain)))

    target, attributes, spatial, comparative = _read_head(head)
    for marker, words in clauses:
        if marker in known.ENDINGS:
            break
        content = " ".join(word for word in words if word not in known.DETERMINERS)
        if marker == "than":
            comparative = comparative and Relation(comparative.relation, content or None)
        elif marker in known.RELATIVES:  # "that is red", "which is larger"
            _, more, places, compared = _read_head(words)
            attributes, spatial, comparative = attributes + more, spatial + places, compared or comparative
        elif marker == "of" and (spatial or comparative):  # "to the left of the cup", "largest of the cups"
            if target is None and not (spatial and spatial[-1].relation in ("left", "right")):
                target = content or None
            elif spatial and spatial[-1].target is None:
                spatial[-1] = Relation(spatial[-1].relation, content or None)
        elif marker == "of":  # "bottle of water", "one of the cups"
            target = (f"{target} of {content}" if target else content) or None
        elif marker in known.PREPOSITIONS and (places := _read_places(words)):
            spatial += places
        elif marker in known.DESCRIBERS or (marker == "in" and known.WORN.intersection(words[-1:])):
            attributes += [f"{marker} {' '.join(words)}"] if content else []
        elif content:
            relation = known.PREPOSITIONS[marker]
            if relation in known.COMPARATIVES:
                comparative = Relation(relation, content)
            else:
                spatial.append(Relation(relation, content))
    return Parse(target, tuple(attributes), tuple(spatial), comparative)


def _without_request(words: list[str]) -> list[str]:
    """Drop what comes before the first determiner, unless the thing is named there ("cup on the table")."""
    first = next((place for place, word in enumerate(words) if word in known.DETERMINERS), None)
    if first is None:
        return [] if known.REQUEST_WORDS.issuperset(words) and len(words) > 1 else words
    clauses = _clauses(words[: first + 2])
    opening = clauses[0][1]
    named_first = 0 < len(opening) <= first and opening[-1] not in known.REQUEST_WORDS
    return words if named_first else words[first:]


def _clauses(words: Sequence[str]) -> list[tuple[str, list[str]]]:
    """Cut before each preposition or the like. The first clause has no marker."""
    clauses: list[tuple[str, list[str]]] = [("", [])]
    place = 0
    while place < len(words):
        marker = next((each for each in _MARKERS if tuple(words[place : place + len(each)]) == each), None)
        joins_attributes = marker == ("and",) and place and words[place - 1] in known.ATTRIBUTES
        if marker and place and not joins_attributes:
            clauses.append((" ".join(marker), []))
            place += len(marker)
        else:
            clauses[-1][1].append(words[place])
            place += 1
    return clauses


def _read_head(words: Sequence[str]) -> tuple[str | None, list[str], list[Relation], Relation | None]:
    """The parts of a plain noun phrase, such as "the second largest red wine bottle"."""
    content = [word for word in words if word not in known.DETERMINERS and word not in known.EMPTY_WORDS]
    nameless = bool(words) and words[-1] in known.EMPTY_WORDS
    while len(content) > 1 and content[-1] in known.POSTURES:  # "the man sitting"
        content.insert(0, content.pop())
    nouns: list[str] = []
    attributes, spatial, compared = [], [], []
    for word, following in zip(content, [*content[1:], None], strict=False):
        is_last = following is None and not nameless
        is_noun = is_last and word in known.ALSO_NOUNS and not nouns
        shade = word in known.SHADES and following in known.COLOURS
        if is_noun:
            nouns.append(word)
        elif word in known.COMPARATIVES or word in known.ORDINALS:
            compared.append(word)
        elif word in known.PLACES and not (nouns and word in known.ALSO_NOUNS):
            spatial.append(Relation(known.PLACES[word]))
        elif shade or (word in known.ATTRIBUTES and not (nouns and word in known.ALSO_NOUNS)):
            attributes.append(word)
        else:
            nouns.append(word)
    if nameless and nouns:  # "the fluffy one"
        attributes, nouns = attributes + nouns, []
    return " ".join(nouns) or None, attributes, spatial, Relation(" ".join(compared)) if compared else None


def _read_places(words: Sequence[str]) -> list[Relation]:
    """The places in "my left" or "the top right corner"; none if the words name a thing."""
    if not all(word in known.PLACES or word in known.DETERMINERS | known.PLACE_WORDS for word in words):
        return []
    whose = next((known.OWNERS[word] for word in words if word in known.OWNERS), None)
    return [Relation(known.PLACES[word], whose) for word in words if word in known.PLACES]
