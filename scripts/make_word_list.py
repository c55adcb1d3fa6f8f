"""Make the list by which `compact` tells a describing word from a name.

    python scripts/make_word_list.py /usr/share/dict/american-english DATA

The dictionary is SCOWL's (Debian's `wamerican`). Words that people often use in the training phrases are
added, which brings in "hoodie" and common misspellings, and keeps "young" from counting as a name.
"""

import gzip
import sys
from collections import Counter
from pathlib import Path

from deixis.datasets.folder import DataFolder
from deixis.language import lexicon
from deixis.language.phrases import WORD_LIST, parse

OFTEN, VERY_OFTEN = 4, 12


def main(dictionary: Path, data: Path) -> None:
    entries = [word for word in dictionary.read_text().split() if word.isalpha() and word.isascii()]
    common = {word for word in entries if word.islower()}
    names = {word.lower() for word in entries if word.istitle()}
    layouts = DataFolder(data, "train").layouts()
    uses = Counter(word for layout in layouts for text, _ in layout.phrases for word in parse(text).words)

    known = {word for word, count in uses.items() if count >= (VERY_OFTEN if word in names else OFTEN)}
    known |= {*lexicon.COLOUR_WORDS, *lexicon.GARMENT_WORDS, *lexicon.PLURALS}
    names -= known
    words = [word.title() if word in names else word for word in sorted(common | known) if word.isalpha()]
    WORD_LIST.write_bytes(gzip.compress("\n".join(words).encode(), mtime=0))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
