"""A trial's areas in sets, each of which was on the screen at one time."""

from dataclasses import dataclass

from ..prose import ends_sentence
from .areas import Area, AreaFiles, areas_in_messages, is_shape, names_file
from .events import SAME_MOMENT_MS, Message
from .order import in_reading_order, overlap, split_pages
from .trials import AscTrial


@dataclass(eq=False)
class AreaSet:
    """The areas of one screen, in reading order.

    Attributes
    ----------
    line, time
        Where and when their messages began. Several screens' areas may have been sent in one go.
    sent
        The same areas in the order and with the ids that the experiment gave them.
    """

    line: int
    time: float
    areas: list[Area]
    sent: list[Area]

    def id_range(self) -> range:
        ids = [area.id for area in self.sent]
        return range(min(ids), max(ids) + 1) if ids else range(0)


def area_sets(trial: AscTrial, files: AreaFiles) -> list[AreaSet]:
    """The sets in the order in which they were sent."""
    sets = []
    for batch in _batches(trial):
        for sent in _screens_in(trial, batch, files):
            ordered = in_reading_order(sent) if any(map(is_shape, batch)) else sent
            sets.append(AreaSet(batch[0].line, batch[0].time, ordered, sent))
    return sets


def unread_area_sets(trial: AscTrial) -> list[AreaSet]:
    """The sets without their areas. The times at which they were sent still show when the screen changed."""
    return [AreaSet(batch[0].line, batch[0].time, [], []) for batch in _batches(trial)]


def joined(earlier: AreaSet, later: AreaSet) -> AreaSet:
    """The areas of a screen for which two sets were sent."""
    if len(later.areas) == 1 and len(earlier.areas) > 1:  # a box that triggers something, or one around the target
        return changed(earlier, later) or earlier
    if len(earlier.areas) < 2 or not later.areas or overlap(earlier.areas, later.areas):
        return later
    sent = earlier.sent + _additions(earlier.sent, later.sent)
    return AreaSet(earlier.line, earlier.time, in_reading_order(sent), sent)


def changed(earlier: AreaSet, later: AreaSet) -> AreaSet | None:
    """The same text with some words changed, as at a boundary; or None if the later set is another text."""
    if len(later.areas) == len(earlier.areas):
        n_same = sum(old.label == new.label for old, new in zip(earlier.areas, later.areas, strict=True))
        if n_same == len(later.areas):
            return later
        is_mostly_same = 2 * n_same >= len(later.areas)
        return later if is_mostly_same and earlier.id_range() == later.id_range() else None
    # Only the words that changed may have been sent again.
    new_labels = {_box_of(area): area.label for area in later.sent}
    if not new_labels.keys() <= {_box_of(area) for area in earlier.sent}:
        return None
    sent = [area._replace(label=new_labels.get(_box_of(area), area.label)) for area in earlier.sent]
    return AreaSet(earlier.line, earlier.time, in_reading_order(sent), sent)


def _box_of(area: Area) -> Area:
    """An area's id and place, without its label."""
    return area._replace(label="")


def _batches(trial: AscTrial) -> list[list[Message]]:
    """The messages that were sent in one go. Sending hundreds takes a while, so time alone does not end a batch."""
    batches: list[list[Message]] = []
    for message in trial.area_messages:
        if batches and not _is_pause(trial, batches[-1][-1], message):
            batches[-1].append(message)
        else:
            batches.append([message])
    return batches


def _is_pause(trial: AscTrial, before: Message, message: Message) -> bool:
    if message.time - before.time <= SAME_MOMENT_MS:
        return False
    return names_file(before) or names_file(message) or trial.count_fixations(before.time, message.time) > 0


def _screens_in(trial: AscTrial, batch: list[Message], files: AreaFiles) -> list[list[Area]]:
    """Files that are loaded together add up to one screen. In messages, ids that start again may begin another."""
    of_files = [message for message in batch if names_file(message)]
    others = [message for message in batch if not names_file(message)]
    loaded: list[Area] = []
    for message in of_files:
        loaded += _additions(loaded, files.named_by(trial.file, message))
    # An area that is sent twice is one area.
    sent = list(dict.fromkeys(areas_in_messages(trial.file, others)))
    has_shapes = any(map(is_shape, others))
    if of_files:
        if has_shapes:
            loaded += _additions(loaded, sent)
        return split_pages(loaded)
    runs = _runs_of_ids(sent)
    if not has_shapes:
        return runs
    screens = []
    for run in _joined_within_sentences(runs):
        screens += split_pages(run)
    return screens


def _additions(earlier: list[Area], areas: list[Area]) -> list[Area]:
    """The areas that are new, with their ids moved past the earlier ones if any is taken."""
    known = set(earlier)
    new = [area for area in areas if area not in known]
    taken = {area.id for area in earlier}
    if taken.isdisjoint(area.id for area in new):
        return new
    shift = max(taken) + 1 - min(area.id for area in new)
    return [area._replace(id=area.id + shift) for area in new]


def _runs_of_ids(areas: list[Area]) -> list[list[Area]]:
    """The areas, cut wherever an id comes again. Two in a row may share one, as the halves of a hyphenated word do."""
    runs: list[list[Area]] = []
    taken: set[int] = set()
    for area in areas:
        if not runs or (area.id in taken and area.id != runs[-1][-1].id):
            runs.append([])
            taken = set()
        runs[-1].append(area)
        taken.add(area.id)
    return runs


def _joined_within_sentences(runs: list[list[Area]]) -> list[list[Area]]:
    """Ids that start again in the middle of a sentence, as on each line, begin no other screen."""
    screens = runs[:1]
    for run in runs[1:]:
        if ends_sentence(screens[-1][-1].label) or overlap(screens[-1], run):
            screens.append(run)
        else:
            screens[-1] = screens[-1] + _additions(screens[-1], run)
    return screens
