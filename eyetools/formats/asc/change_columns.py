"""The columns that describe a trial's display change. ASC files fill them, and any other source may have them."""

DELAY = "change_delay"
TRIGGER = "change_trigger"
BLINK = "change_blink"
# These two are optional: the boundary's x in pixels, and the change's end on the clock of the fixations' `start`.
BOUNDARY = "change_boundary"
TIME = "change_time"

SACCADE = "saccade"
EARLY = "early"
LATE = "late"
HOOK = "hook"
TRIGGERS = (SACCADE, EARLY, LATE, HOOK)
