"""A trial's areas in sets, each of which was on the screen at one time."""

from dataclasses import dataclass

from .areas import SAME_MOMENT_MS, Area, AreaFiles, areas_in_messages, is_shape, names_file
from .events import Message
from .order import in_reading_order, split_pages
from .trials import Trial


@dataclass(eq=False)
class AreaSet:
    """The areas of one screen, in reading order.

    Attributes
    ----------
    line, time
        Where and when their messages began. Several screens' areas may have been sent in one go.
    ids
        The lowest and the highest id, as the experiment gave them.
    """

    line: int
    time: float
    areas: list[Area]
    ids: tuple[int, int] = (0, 0)


def area_sets(trial: Trial, files: AreaFiles) -> list[AreaSet]:
    """The sets in the order in which they were sent."""
    sets = []
    for batch in _batches(trial):
        for areas in _screens_in(trial, batch, files):
            ids = [area.id for area in areas]
            ordered = in_reading_order(areas) if any(map(is_shape, batch)) else areas
            sets.append(AreaSet(batch[0].line, batch[0].time, ordered, (min(ids), max(ids))))
    return sets


def unread_area_sets(trial: Trial) -> list[AreaSet]:
    """Only when areas were sent, which still shows when the screen changed, for a user who gives the words."""
    return [AreaSet(batch[0].line, batch[0].time, []) for batch in _batches(trial)]


def _batches(trial: Trial) -> list[list[Message]]:
    """The messages that were sent in one go. Sending hundreds takes a while, so only a pause with reading parts two."""
    batches: list[list[Message]] = []
    for message in trial.area_messages:
        if batches and not _is_pause(trial, batches[-1][-1], message):
            batches[-1].append(message)
        else:
            batches.append([message])
    return batches


def _is_pause(trial: Trial, before: Message, message: Message) -> bool:
    if message.time - before.time <= SAME_MOMENT_MS:
        return False
    return names_file(before) or names_file(message) or trial.count_fixations(before.time, message.time) > 0


def _screens_in(trial: Trial, batch: list[Message], files: AreaFiles) -> list[list[Area]]:
    """Files that are loaded together add up to one screen. In messages, an id that comes again begins another."""
    loaded: list[Area] = []
    for message in filter(names_file, batch):
        loaded += _after(loaded, files.named_by(trial.file, message))
    # An area that is sent twice is one area.
    sent = list(dict.fromkeys(areas_in_messages(trial.file, [one for one in batch if not names_file(one)])))
    if loaded:
        return split_pages(loaded + _after(loaded, sent) if any(map(is_shape, batch[1:])) else loaded)
    runs = _runs_of_ids(sent)
    if not any(map(is_shape, batch)):
        return runs
    return [page for run in runs for page in split_pages(run)]


def _after(earlier: list[Area], areas: list[Area]) -> list[Area]:
    """The areas that are new, with their ids moved past the earlier ones if any is taken."""
    known = set(earlier)
    new = [area for area in areas if area not in known]
    taken = {area.id for area in earlier}
    if taken.isdisjoint(area.id for area in new):
        return new
    shift = max(taken) + 1 - min(area.id for area in new)
    return [area._replace(id=area.id + shift) for area in new]


def _runs_of_ids(areas: list[Area]) -> list[list[Area]]:
    """Two boxes in a row may share an id, as the halves of a hyphenated word do."""
    runs: list[list[Area]] = []
    taken: set[int] = set()
    for area in areas:
        if not runs or (area.id in taken and area.id != runs[-1][-1].id):
            runs.append([])
            taken = set()
        runs[-1].append(area)
        taken.add(area.id)
    return runs
