"""A redactor that the command line can import."""

import re

CARD = re.compile(r"\d{16}")


def hide_cards(text):
    return CARD.sub("[card]", text)
