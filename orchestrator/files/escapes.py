"""The apostrophe that keeps a spreadsheet from evaluating text as a formula."""

import re

FORMULA = r"'*(?:\s*[=+\-@]|[\t\r])"
"""Matches the start of text that gets one. Text that has one gets another, to read back."""

ESCAPED_FORMULA = rf"^'({FORMULA})"


def unescape_formula(text: str) -> str:
    return re.sub(ESCAPED_FORMULA, r"\1", text)
