"""The options of reading that all formats share."""

from ..messages import require_choice, spell
from ..options import DECIMAL, ENCODING, SHEET, option, option_group, options_of


@option_group
class Reading:
    """The options that all formats share."""

    encoding: str | None = ENCODING
    decimal: str | None = DECIMAL
    sheet: str | None = SHEET
    region_marker: str | None = option(None, "Split the texts into regions at this sign, and remove it.", "SIGN")
    check_labels: bool = option(True, "Check each fixation's word index against its label.")
    index_zero: str | None = option(
        None, "What a fixation's word index of 0 means, where no labels tell.", choices=("first-word", "off-text")
    )
    box_spaces: str | None = option(
        None,
        "Whether the words' boxes hold a space, for landing positions. By default, the boxes tell.",
        choices=("included", "excluded"),
    )
    eye: str | None = option(
        None, "The eye to keep where both were recorded. By default, right.", choices=("left", "right")
    )

    def __post_init__(self) -> None:
        for name, declared in options_of(self).items():
            value = getattr(self, name)
            if declared.choices and value is not None:
                require_choice(spell(name), value, declared.choices)
