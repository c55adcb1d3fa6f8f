"""The closed word classes that the parser and the relations know. Any other word is taken for a noun."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _meanings(table: dict[str, str]) -> dict[str, str]:
    return {words: meaning for meaning, wordings in table.items() for words in wordings.split(", ")}


DEMONSTRATIVES = _words("this that these those")
DETERMINERS = DEMONSTRATIVES | _words("the a an my your his her our their its some")
EMPTY_WORDS = _words(
    "one ones it them thing things object objects item items stuff something and very really other same"
)
REQUEST_WORDS = _words(
    "could would will you i i'd i'm we let's me us it to want need like mean give pass hand get bring take "
    "grab fetch pick put place move show see look looking point pointing turn switch go come sit stand up "
    "off on at over talking about is are"
)

COLOURS = _words(
    "red orange yellow green blue purple violet pink brown black white grey gray beige tan cream gold golden "
    "silver teal turquoise maroon navy"
)
SHADES = _words("light dark pale bright deep")
POSTURES = _words("sitting standing lying hanging leaning resting placed located")
ATTRIBUTES = (
    COLOURS
    | POSTURES
    | _words(
        "dark pale bright colourful colorful clear transparent shiny striped spotted checked patterned plain "
        "wooden wood metal metallic steel plastic glass paper cardboard ceramic leather cloth fabric rubber "
        "stone wicker big large huge small little tiny tall short long wide narrow thin thick round square "
        "rectangular oval flat open closed empty full old new young broken folded folding clean dirty"
    )
)
ALSO_NOUNS = _words("orange glass paper wood stone cloth fabric rubber square oval cream top lighter")
WORN = COLOURS | _words(
    "shirt t-shirt top jacket coat dress hat cap suit sweater jumper hoodie jeans shorts skirt glasses"
)
"""After "in", these describe a person and do not place them."""

PLACES = _meanings(
    {
        "left": "left",
        "right": "right",
        "top": "top, upper",
        "bottom": "bottom",
        "middle": "middle, centre, center, central",
        "front": "front, foreground",
        "back": "back, rear, background",
    }
)
PLACE_WORDS = _words("side corner far very hand lower")
SPEAKER, VIEWER = "speaker", "viewer"
OWNERS = _meanings({SPEAKER: "my, our, his, her, their", VIEWER: "your"})

PREPOSITIONS = _meanings(
    {
        "on": "on, on top of, upon, onto, atop",
        "in": "in, inside, inside of, into, within",
        "under": "under, underneath, below, beneath",
        "above": "above, over",
        "next to": "next to, beside, near, near to, by, close to, against, alongside, around, at, to, from",
        "in front of": "in front of",
        "behind": "behind, in back of",
        "between": "between, in between",
        "left": "left of",
        "right": "right of",
        "nearest": "nearest to, closest to, nearer to, closer to",
        "farthest": "farthest from, furthest from, farther from, further from",
    }
)
RELATIVES = frozenset(("that is", "that's", "which is", "who is", "that are", "which are", "is", "are"))
DESCRIBERS = RELATIVES | {"with", "without", "wearing", "holding", "made of", "full of", "of", "than"}
ENDINGS = frozenset(("and then", "and put", "and bring", "and give", "and place", "then", "so", "because"))

COMPARATIVES = _meanings(
    {
        "largest": "largest, larger, biggest, bigger",
        "smallest": "smallest, smaller, tiniest",
        "tallest": "tallest, taller",
        "shortest": "shortest, shorter",
        "longest": "longest, longer",
        "widest": "widest, wider, thickest, thicker",
        "narrowest": "narrowest, narrower, thinnest, thinner",
        "highest": "highest, higher, topmost, uppermost",
        "lowest": "lowest, lower, bottommost",
        "leftmost": "leftmost",
        "rightmost": "rightmost",
        "nearest": "nearest, nearer, closest, closer",
        "farthest": "farthest, farther, furthest, further",
        "darkest": "darkest, darker",
        "lightest": "lightest, lighter, brightest, brighter",
    }
)
ORDINALS = {"first": 0, "second": 1, "third": 2, "fourth": 3, "fifth": 4}

PEOPLE = _words(
    "person people man men woman women guy lady boy girl child kid baby player gentleman friend colleague "
    "student teacher him her someone somebody"
)
