"""The characters that steer a terminal, reorder text or hide it. Every view spells them out."""

# The first and last code point of each range. Tabs and line breaks are not here, because each view has its own way.
_RANGES = {
    "controls before the tab": (0x00, 0x08),
    "vertical tab and form feed": (0x0B, 0x0C),
    "controls after the carriage return": (0x0E, 0x1F),
    "delete and the 8-bit controls": (0x7F, 0x9F),
    "Arabic letter mark": (0x061C, 0x061C),
    "zero-width space": (0x200B, 0x200B),
    "direction marks": (0x200E, 0x200F),
    "line and paragraph separators, direction overrides": (0x2028, 0x202E),
    "invisible operators, direction isolates": (0x2060, 0x2069),
    "lone surrogates": (0xD800, 0xDFFF),
    "byte order mark": (0xFEFF, 0xFEFF),
    "tags": (0xE0000, 0xE007F),
}

# Each goes between the brackets of a regular expression.
UNSAFE = "".join(rf"\U{first:08x}-\U{last:08x}" for first, last in _RANGES.values())
UNSAFE_IN_JAVASCRIPT = "".join(rf"\u{{{first:x}}}-\u{{{last:x}}}" for first, last in _RANGES.values())
