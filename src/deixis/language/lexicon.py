"""The words whose meaning the chooser is told outright. It learns all others from examples."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _by_word(meanings: dict[str, str]) -> dict[str, str]:
    return {word: meaning for meaning, words in meanings.items() for word in words.split()}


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

PERSON_NOUNS = _words(
    "person man woman guy lady girl boy kid child baby toddler dude player adult teenager teen individual "
    "gentleman gal human figure athlete student worker one someone somebody anyone anybody male female"
)

PLURALS = {
    **{f"{noun}s": noun for noun in PERSON_NOUNS},
    **dict.fromkeys(
        ("people", "folks", "everyone", "everybody", "those", "them", "crowd", "group"), "person"
    ),
    "men": "man",
    "women": "woman",
    "ladies": "lady",
    "children": "child",
    "babies": "baby",
    "gentlemen": "gentleman",
    "team": "player",
    "fans": "fan",
    "chefs": "chef",
    "friends": "friend",
    **{
        noun + "s": noun for noun in ("guest", "referee", "umpire", "judge", "nurse", "pilot", "cop", "bride")
    },
}
"""Words for several people, each with its singular."""

QUANTIFIERS = _words("all both every each")

COUNTS = {"both": 2, "pair": 2} | {
    word: count
    for count, name in enumerate(("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"), 2)
    for word in (name, str(count))
}

NUMBER_WORDS = _words(
    "zero two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred"
)

LINKS = _words(
    "in on at of with without wearing wears holding holds carrying by near beside behind between among "
    "from to next under who that which whose is are has have and but not no"
)
"""Words that end the part of a phrase that says whom it is about."""

FUNCTION_WORDS = (LINKS - {"behind", "under", "holding", "carrying"}) | _words(
    "a an the this these it its his her their he she they him s was were be as or for me us i you please "
    "find show select pick get want mean can could would picture photo image here there"
)
"""They name nothing that a detector could see."""

WRITING_MARKERS = _words(
    "number numbered named called name says saying reads reading labelled labeled mr mrs ms dr"
)
"""What follows one of these is a name or a piece of writing."""

WRITING_BEARERS = _words("shirt tshirt jersey uniform bib top kit vest tag back front chest written printed")

BELONGINGS = GARMENT_WORDS.keys() | _words(
    "head face hand hands arm arms leg legs shoulder shoulders body butt foot feet knee elbow fingers "
    "flowers letters numbers colors scissors suspenders papers sweatpants slippers"
)
"""Things that a person has, some of which look like words for people ("trousers", "flowers")."""
