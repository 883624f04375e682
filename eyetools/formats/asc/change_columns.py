"""The columns that describe a trial's display change. ASC files fill them, and any other source may have them."""

DELAY = "change_delay"
TRIGGER = "change_trigger"
BLINK = "change_blink"
# The rest are optional: when the change began, on the clock of the fixations' `start`; and in pixels, the boundary's x
# and that of the fixation from which the delay counts.
TIME = "change_time"
BOUNDARY = "change_boundary"
LANDING = "change_x"
COLUMNS = (DELAY, TRIGGER, BLINK, TIME, BOUNDARY, LANDING)

SACCADE = "saccade"
EARLY = "early"
LATE = "late"
HOOK = "hook"
TRIGGERS = (SACCADE, EARLY, LATE, HOOK)
