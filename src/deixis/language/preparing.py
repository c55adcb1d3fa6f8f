"""From a typed sentence to the words of its noun phrase: the request is dropped, and writing is quoted."""

import re

from deixis.language import lexicon as known
from deixis.language.inflection import lemmas, singular
from deixis.language.tokens import any_of
from deixis.language.words import is_english, mended, split, with_digits

_BEARER = rf"{any_of(known.BEARERS)}s?"
_ON_THEM = (
    rf"(?: (?:written|printed))? (?:on|across) (?:(?:his|her|their|the|its) )?"
    rf"(?:\w+ )??{_BEARER}(?: of (?:\w+ )?{_BEARER})?\b"
)
_HAVING = r"(?:(?:with|wearing|wears|has|in|whose) )?(?:(?:a|an|the) )?"
_NUMBER_WORDS = rf"{any_of(known.NUMBERS)}(?: {any_of(known.NUMBERS)})?"
_STOP = any_of(known.LINKS - {"no", "not", "that"} | {"except", "standing", "sitting"})
_TEXT = rf"(?P<text>\w+(?: (?!{_STOP}\b)\w+){{0,5}})"
_WRITINGS = [
    re.compile(rf"(?<![\w\"]){pattern}(?![\w\"])")
    for pattern in (
        rf"{_HAVING}(?:{_BEARER} )?(?:number(?:ed)?|num|no(?= \d)) (?:is )?(?P<text>\d+|{_NUMBER_WORDS})"
        rf"(?: {_BEARER}|{_ON_THEM})?",
        rf"{_HAVING}(?:{_BEARER} (?:that |which )?)?(?:says|saying|named|called|labell?ed) {_TEXT}",
        rf"{_HAVING}(?:{_BEARER} (?:that |which )?(?:reads|reading)"
        rf"|(?<=the )(?:words?|name|letters|text)(?! (?:tag|badge|on)\b)) {_TEXT}(?:{_ON_THEM})?",
        rf"{_HAVING}(?P<text>\d+){_ON_THEM}",
        rf"{_HAVING}(?P<text>\w+) (?:written(?:{_ON_THEM})?|printed{_ON_THEM})",
    )
]
_LETTERED = re.compile(
    rf"(?:with|has|wearing) (?P<text>(?!{any_of(known.DETERMINERS)}\b)\w+(?: \w+)??){_ON_THEM}"
)
_DIGITS = re.compile(
    rf'(?<![\w"]){_HAVING}(?:{_BEARER} )?(?P<text>\d+)(?: {_BEARER})?(?![\w"])'
    rf"(?! (?:years?|o ?clock|from|in from|of)\b)"
)
_QUOTED = re.compile(r"""["\u201c\u201e]([^"\u201c\u201d]+)["\u201d\u201c]|(?<!\w)'([^']+)'(?!\w)""")
_MARK = "\ue000"  # no word holds it, so it can stand in for one

_ASKING = (
    "(?:could|would|will|you|i|we|let|me|us|it|to|want|need|like|mean|give|pass|hand|get|bring|take|grab|fetch|"
    "pick|put|place|move|show|see|look|looking|point|pointing|turn|switch|go|come|sit|stand|up|off|on|at|over|"
    "talking|about|is|are|am|please|find|select|mark|highlight|locate|identify|track|follow|out|for|have|and|"
    "then|who|what|where|there|just|only|ok|okay|hey|tell|try)"
)
_REQUEST = re.compile(
    rf"(?!(?:on|at|to|over|up|off|out|for)\b)(?:(?:{_ASKING}|can(?= (?:you|i|we)\b)|,"
    r"|(?:this|that|here|these|those) (?:is|are)(?= \w)"
    r"|(?:in )?(?:a|this|the) (?:good |close )?(?:look|photo|picture|image))(?: |$))+"
)
_AFTERWARDS = re.compile(r" (?:and (?:then|put|bring|give|place)|then|so|because)\b.*")


def prepare(text: str) -> list[str]:
    quoted = [next(filter(None, found.groups())) for found in _QUOTED.finditer(text)]
    if len(quoted) == 1 and not split(_QUOTED.sub("", text)):  # the whole phrase, quoted for a shell twice
        return prepare(quoted[0])
    pieces = _QUOTED.sub(_MARK, text.replace(_MARK, " ")).split(_MARK)
    capitals = (
        {word for each in re.findall(r"\b\w*[A-Z]\w*", text) for word in split(each)}
        if text != text.upper()
        else set()
    )
    plain = _quote_writing(with_digits(split(pieces[0])), capitals)
    for writing, piece in zip(quoted, pieces[1:], strict=True):
        plain = re.sub(
            rf" {_HAVING}(?:{_BEARER} (?:that |which )?)?(?:says|saying|reads|reading|words?|name|number)?$",
            "",
            plain,
        )
        rest = re.sub(rf"^{_ON_THEM}", "", " " + with_digits(split(piece)))
        plain += f" {_quoted(' '.join(split(writing)))} {_quote_writing(rest.strip(), capitals)}"
    words = [word if word.startswith('"') else mended(word) for word in re.findall(r'"[^"]*"|[^\s"]+', plain)]
    return _AFTERWARDS.sub("", _without_request(words)).split()


def _quote_writing(plain: str, capitals: set[str]) -> str:
    def lettered(found: re.Match[str]) -> str:
        """In "with USA on her top", but not in "with stripes on her top"."""
        is_text = all(word in capitals or not is_english(word) for word in found["text"].split())
        return _quoted(found["text"]) if is_text else found[0]

    def digits(found: re.Match[str]) -> str:
        """In "player 23", but not in "the 2 men"."""
        before, after = found.string[: found.start()].split(), found.string[found.end() :].split()
        counts = any(singular(word) != word for word in after[:2]) or not known.BODY_PARTS.isdisjoint(
            after[:1]
        )
        is_quoted = found.string[: found.start()].count('"') % 2
        return found[0] if counts or is_quoted or before[-1:] == ["at"] else _quoted(found["text"])

    for pattern in _WRITINGS:
        plain = pattern.sub(lambda found: _quoted(found["text"]), plain)
    return _DIGITS.sub(digits, _LETTERED.sub(lettered, plain))


def _quoted(text: str) -> str:
    words = text.replace(",", "").split()
    if words and all(word in known.NUMBERS for word in words):
        words = ["".join(str(known.NUMBERS[word]) for word in words)]
    return f'"{" ".join(words)}"' if words else ""


def _without_request(words: list[str]) -> str:
    words = words[1:] if words[:1] == ["and"] else words  # a sentence that goes on from another
    plain = " ".join(words)
    if found := _REQUEST.match(plain):
        rest = plain[found.end() :]
        asks = found[0].split()[0] in (
            "who",
            "what",
            "where",
            "find",
            "show",
            "select",
            "please",
            "could",
            "can",
        )
        if asks:  # "who is on the left" keeps its place
            return (
                (re.findall(r"(?:^| )((?:on|at|to) )$", found[0]) or [""])[0] + rest
                if _is_place(rest)
                else rest
            )
        if not rest or (rest.split()[0] in known.DETERMINERS and not _is_place(rest)):
            return rest
    first, second = [*words, "", ""][:2]
    commands = second in known.DETERMINERS and first in lemmas(first).get("VERB", ())
    return (
        " ".join(words[1:])
        if commands and first not in known.PERSON_NOUNS and first not in known.PLACES
        else plain
    )


def _is_place(text: str) -> bool:
    return not known.PLACES.keys().isdisjoint(text.split()[:3]) and not any(
        singular(word) in known.PERSON_NOUNS for word in text.split()[:3]
    )
