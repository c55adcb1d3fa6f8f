"""The closed classes of English that deixis is told outright. Every other word is left to the networks."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _by_word(meanings: dict[str, str]) -> dict[str, str]:
    return {word: meaning for meaning, words in meanings.items() for word in words.split()}


def _by_wording(meanings: dict[str, str]) -> dict[str, str]:
    return {wording: meaning for meaning, wordings in meanings.items() for wording in wordings.split(", ")}


COLOUR_WORDS = _by_word(
    {
        "black": "black blk",
        "grey": "grey gray silver charcoal greyish grayish",
        "white": "white wht whitish",
        "red": "red maroon burgundy crimson scarlet reddish",
        "orange": "orange orangish",
        "yellow": "yellow gold golden yellowish mustard",
        "green": "green olive lime greenish",
        "blue": "blue navy teal turquoise aqua cyan bluish blueish",
        "purple": "purple violet lavender lilac",
        "pink": "pink magenta fuchsia pinkish",
        "brown": "brown brownish",
        "beige": "beige tan khaki cream",
        "dark": "dark darker darkest",
        "light": "light lighter pale",
        "blond": "blond blonde",
    }
)

GARMENT_WORDS = _by_word(
    {
        "top": "top tops shirt shirts tshirt tshirts tee jersey jerseys uniform uniforms sweater sweaters "
        "sweatshirt hoodie hoodies blouse polo jumper tank vest vests apron",
        "coat": "coat coats jacket jackets blazer blazers suit suits cardigan parka raincoat overcoat cape",
        "dress": "dress dresses gown gowns",
        "pants": "pants pant trousers jeans shorts leggings slacks",
        "skirt": "skirt skirts",
        "hat": "hat hats cap caps helmet helmets beanie beret",
        "hair": "hair haired ponytail",
        "sunglasses": "sunglasses glasses shades spectacles eyeglasses goggles",
        "scarf": "scarf scarves",
        "glove": "glove gloves mittens",
        "socks": "socks sock stockings tights",
        "shoes": "shoes shoe boots sneakers sandals heels trainers",
    }
)
"""Each word's group in `wardrobe.GROUPS`."""

BODY_PARTS = _words(
    "head face hand hands arm arms leg legs shoulder shoulders body butt foot feet knee knees elbow finger "
    "fingers eye eyes ear ears neck chest torso lap wrist beard mustache moustache"
)
BELONGINGS = (
    GARMENT_WORDS.keys() | BODY_PARTS | _words("tie sleeve sleeves stripes suspenders clothes outfit")
)
"""Things that stand for whoever has them, as in "the red shirt on the left"."""

PAIRS = _words(
    "scissors pliers tongs glasses sunglasses goggles shades binoculars headphones earphones pants trousers "
    "jeans shorts leggings stairs clothes"
)
"""One thing with a plural name."""

KINDS = ("baby", "little boy", "little girl", "man", "woman")
"""What a speaker takes someone for at a glance. A phrase may use these words; a caption never does."""

PERSON_NOUNS = {
    noun: frozenset(kinds.split(", ")) if kinds else frozenset(KINDS)
    for noun, kinds in _by_word(
        {
            "": "person one whoever someone somebody anyone anybody everyone everybody human individual "
            "figure player athlete friend colleague student worker teenager teen",
            "man": "man guy dude gentleman bloke fellow father dad husband grandfather grandpa",
            "woman": "woman lady gal mother mom mum wife grandmother grandma granny",
            "man, woman": "adult grownup parent",
            "baby, little boy, man": "male son",
            "baby, little girl, woman": "female daughter girl",
            "baby, little boy": "boy lad",
            "baby, little boy, little girl": "child kid youngster toddler",
            "baby": "baby infant newborn",
        }
    ).items()
}
"""The commonest words for a person, each with the `KINDS` that it may be said of."""
PLAIN_NOUNS = _words("person one whoever someone somebody human individual figure man guy dude woman lady")
"""Those that say no more than their kinds do."""

COLLECTIVES = {"team": "player"} | dict.fromkeys(
    ("people", "folks", "everyone", "everybody", "anyone", "anybody", "crowd", "group", "family", "couple",
     "pair", "trio", "others", "rest"),
    "person",
)  # fmt: skip
"""Words for several people that are not plain plurals, each with its singular."""
COLLECTIVE_COUNTS = {"couple": 2, "pair": 2, "trio": 3}
PRONOUNS = _by_word({"man": "him he his", "woman": "her she", "person": "them they their"})
NAMELESS = _words("one ones it thing things object objects item items stuff something")

DEMONSTRATIVES = _words("this that these those")
DETERMINERS = DEMONSTRATIVES | _words("the a an my your his her our their its some which any")
SPEAKER, VIEWER = "speaker", "viewer"
OWNERS = _by_word({SPEAKER: "my our his her their", VIEWER: "your"})

NUMBERS = {"zero": 0, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7, "eight": 8,
           "nine": 9, "ten": 10, "eleven": 11, "twelve": 12}  # fmt: skip
"""Larger numbers reach the grammar as digits."""
ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth",
            "eleventh", "twelfth")  # fmt: skip

SHADES = _words("light dark pale bright deep")
STANCES = {
    "standing": _words("standing stands walking upright"),
    "sitting": _words("sitting sits seated"),
    "lying down": _words("lying laying lies reclining"),
}
"""The postures that rule one another out, and the words that name each."""
POSTURES = _words("sitting seated standing lying laying hanging leaning resting kneeling placed located")
QUALITIES = _words(
    "bright colourful colorful clear transparent shiny striped spotted checked patterned plain wooden wood "
    "metal metallic steel plastic glass paper cardboard ceramic leather cloth fabric rubber stone wicker big "
    "large huge small little tiny tall short long wide narrow thin thick round square rectangular oval flat "
    "open closed empty full old new young broken folded folding clean dirty"
)
ATTRIBUTES = COLOUR_WORDS.keys() | SHADES | POSTURES | QUALITIES
ALSO_NOUNS = _words("orange glass paper wood stone cloth fabric rubber square oval cream light lighter lime")

PLACES = _by_word(
    {
        "left": "left",
        "right": "right",
        "top": "top upper",
        "bottom": "bottom",
        "middle": "middle centre center central",
        "front": "front foreground",
        "back": "back rear background",
    }
)
EXTREMES = {"left": "leftmost", "right": "rightmost", "top": "highest", "bottom": "lowest",
            "front": "nearest", "back": "farthest", "middle": "middlemost"}  # fmt: skip
DEGREES = _by_word(
    {
        "largest": "largest larger biggest bigger",
        "smallest": "smallest smaller tiniest",
        "tallest": "tallest taller",
        "shortest": "shortest shorter",
        "longest": "longest longer",
        "widest": "widest wider thickest thicker",
        "narrowest": "narrowest narrower thinnest thinner",
        "highest": "highest higher topmost uppermost",
        "lowest": "lowest lower bottommost",
        "leftmost": "leftmost",
        "rightmost": "rightmost",
        "middlemost": "middlemost centermost centremost",
        "nearest": "nearest nearer closest closer frontmost foremost",
        "farthest": "farthest farther furthest further backmost rearmost",
        "darkest": "darkest darker",
        "lightest": "lightest lighter brightest brighter",
        "oldest": "oldest older eldest elder",
        "youngest": "youngest younger",
    }
)

RELATIONS = _by_wording(
    {
        "next to": "next to, beside, near, near to, close to, alongside, adjacent to, "
        "on either side of, on both sides of",
        "in front of": "in front of, infront of, ahead of",
        "behind": "behind, in back of",
        "above": "above",
        "under": "below, beneath, underneath",
        "opposite": "opposite, across from",
        "nearest": "nearest to, closest to, nearer to, closer to",
        "farthest": "farthest from, furthest from, farther from, further from, farthest away from, "
        "furthest away from, far from",
    }
)
"""Wordings that place one thing by another. Left, right and between are in the grammar."""
PREPOSITIONS = _by_wording(
    {
        "on": "on, on top of, upon, onto, atop",
        "in": "in, inside, inside of, into, within",
        "under": "under",
        "above": "over",
        "next to": "by, against, around, at, to, from",
    }
)
"""These place a thing, but as often they describe a person: "in a hat", "on the phone"."""
DESCRIBERS = frozenset(
    ("with", "wearing", "wears", "wear", "holding", "holds", "hold", "carrying", "carries", "has", "have",
     "having", "dressed in", "made of", "full of", "whose")
)  # fmt: skip
BEARERS = _words(
    "shirt tshirt jersey uniform bib top kit vest jacket hoodie sweater sweatshirt hat cap helmet shorts tag "
    "badge sign back front chest sleeve apron"
)
"""What writing is found on."""

LINKS = _words(
    "in on at of with without wearing wears holding holds carrying by near beside behind between among "
    "from to next under who that which whose is are has have and but not no"
)
FUNCTION_WORDS = (LINKS - {"behind", "under", "holding", "carrying"}) | _words(
    "a an the this these it its his her their he she they him s was were be as or for me us i you please "
    "find show select pick get want mean can could would picture photo image here there"
)
"""They name nothing that a detector could see."""
