"""Users' text in CSV cells, kept from being run as a spreadsheet formula."""

import re

# Text that already begins with apostrophes before such a sign gets one more,
# so that `plain_text` can always tell which apostrophe is ours.
_FORMULA = re.compile(r"'*[=+\-@\t\r\n]")


def spreadsheet_text(value: str) -> str:
    """Return `value` with a leading apostrophe if a spreadsheet would run it."""
    return f"'{value}" if _FORMULA.match(value) else value


def plain_text(cell: str) -> str:
    """Return the text that `spreadsheet_text` turned into `cell`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
