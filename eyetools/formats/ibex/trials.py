"""From the lines of Ibex's results to readers and their trials."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from math import nan
from typing import NamedTuple

from ...io.ip_hashes import HASH
from ...messages import InputError, listing, note
from ...names import ITEM_NAMES, named_as
from .lines import CORRECT, FIELD, FIELD_VALUE, NO_VALUE, NUMBER, SENTENCE, TIME, WORD, Line, PennElement, Sending

# The events in which an element of PCIbex logs what the reader chose or typed.
_CHOICES = ("PressedKey", "Selection", "Choice", "Selected", "Final")
# A script may ask again until the key or the click is right. A scale or a text can be revised before it is sent.
_FIRST_COUNTS = ("PressedKey", "Selection")
_TIME = re.compile(r"-?\d+(\.\d+|,\d{1,2}|,\d{4,})?")


class _SentenceKey(NamedTuple):
    """What tells a trial's sentences apart: the element that showed one, and its text."""

    element: str
    penn: PennElement | None
    text: str | None


@dataclass
class IbexTrial:
    """One reader's lines on one item.

    Attributes
    ----------
    sentences
        The lines of each sentence that was read, by their word numbers.
    questions
        The lines of Ibex's controller `Question`.
    fields
        What was chosen or typed otherwise, by the name of the element or of the form's field.
    logged_later
        What was logged with its questions, where those are trials of their own.
    """

    first: Line
    sentences: dict[_SentenceKey, dict[int, Line]] = field(default_factory=dict)
    questions: list[Line] = field(default_factory=list)
    fields: dict[str, str] = field(default_factory=dict)
    logged_later: dict[str, str] = field(default_factory=dict)

    @property
    def logged(self) -> dict[str, str]:
        """The logged columns of the first word, and of the questions where that has no value."""
        logged = dict(self.words[0].logged)
        for name, value in self.logged_later.items():
            if logged.get(name, "") in NO_VALUE:
                logged[name] = value
        return logged

    @property
    def words(self) -> list[Line]:
        return [sentence[number] for sentence in self.sentences.values() for number in sorted(sentence)]

    @property
    def recorded_sentences(self) -> list[str]:
        """Each sentence, or its checksum, as most of its lines have it. It is empty if the controller saves none."""
        recorded = []
        for lines in self.sentences.values():
            copies = Counter(line.values.get(SENTENCE, "") for line in lines.values())
            [(commonest, _)] = copies.most_common(1)
            recorded.append(" ".join(commonest.split()))
        return recorded

    @property
    def sentence(self) -> str:
        """The trial's whole text, unless Ibex was told to save a checksum in its place."""
        sentences = self.recorded_sentences
        return "" if any(map(HASH.fullmatch, sentences)) else " ".join(sentences).strip()

    @property
    def wording(self) -> str:
        """What tells the trial's text from any other, also where some of its lines were deleted."""
        return " ".join(self.recorded_sentences).strip() or " ".join(line.values[WORD] for line in self.words)

    @property
    def content(self) -> tuple[object, ...]:
        """The item, words and times. Two trials that share them are copies."""
        return (self.first.item, *((line.values[WORD], line.values[TIME]) for line in self.words))


@dataclass
class Reader:
    """One sending of results: the trials in which something was read, and the `fields` of all the others."""

    name: str
    sending: Sending
    trials: list[IbexTrial]
    fields: dict[str, str]


def readers_in(lines: list[Line], label: str) -> list[Reader]:
    """The readers, each named by the time when their results arrived, which later results do not change."""
    by_sending: dict[Sending, list[Line]] = defaultdict(list)
    for line in lines:
        by_sending[line.sending].append(line)
    wordless = [line for line in lines if TIME in line.values and not _is_word(line)]
    if wordless:
        note(f"{label}: left out {len(wordless):,} reading time(s) that name no word, first in {wordless[0].where}.")
    readers = []
    strays = []
    n_copies = 0
    for sending, sent_lines in by_sending.items():
        trials = _trials(sent_lines)
        strays += _attach_questions(trials)
        read = [trial for trial in trials if trial.sentences]
        distinct = _without_copies(read)
        n_copies += len(read) - len(distinct)
        _refuse_two_people(sending, distinct)
        if distinct:
            fields = _fields_of_reader([trial for trial in trials if not trial.sentences])
            readers.append(Reader(sending.received, sending, distinct, fields))
    if n_copies:
        note(f"{label}: left out {n_copies:,} trial(s) that repeat another of the same reader exactly.")
    if strays and readers:
        note(
            f"{label}: {len(strays):,} answer(s) belong to no sentence that was read, and do not count toward "
            f"accuracy. The first is in {strays[0].where}."
        )
    return _named_apart(_sent_once(readers, label))


def _without_copies(trials: list[IbexTrial]) -> list[IbexTrial]:
    by_content: dict[tuple[object, ...], IbexTrial] = {}
    for trial in trials:
        by_content.setdefault(trial.content, trial)
    return list(by_content.values())


def reading_time(line: Line) -> float:
    """A word's time in ms, or NaN for a word that was never shown."""
    cell = line.values[TIME]
    if cell in NO_VALUE:
        return nan
    if not _TIME.fullmatch(cell):
        raise InputError(
            f"{line.where}: the reading time is {cell[:20]!r}, which is no plain number of ms. Correct it, or give the "
            "file as it was downloaded."
        )
    return float(cell.replace(",", "."))


def _trials(lines: list[Line]) -> list[IbexTrial]:
    """The lines of an item are one trial, until a word of it comes again."""
    trials: list[IbexTrial] = []
    latest: dict[str, IbexTrial] = {}
    before: Line | None = None
    for line in lines:
        trial = latest.get(line.item)
        is_word = _is_word(line)
        if before and (is_word or CORRECT in line.values) and _is_copy(line, before):
            continue
        before = line
        if trial is None or (is_word and _word_number(line) in trial.sentences.get(_sentence_of(line), ())):
            trial = IbexTrial(line)
            latest[line.item] = trial
            trials.append(trial)
        if is_word:
            _add_word(trial, line)
        elif CORRECT in line.values:
            trial.questions.append(line)
        elif line.penn and line.values.get(FIELD) in _FIRST_COUNTS:
            for name, value in _field(line).items():
                trial.fields.setdefault(name, value)
        elif FIELD in line.values:
            trial.fields |= _field(line)
    return trials


def _is_word(line: Line) -> bool:
    return NUMBER in line.values and WORD in line.values and TIME in line.values


def _sentence_of(line: Line) -> _SentenceKey:
    return _SentenceKey(line.element, line.penn, line.values.get(SENTENCE))


def _add_word(trial: IbexTrial, line: Line) -> None:
    """A later word goes on with its element's sentence, also if its own copy of that is cut off."""
    sentence, number = _sentence_of(line), _word_number(line)
    if trial.sentences and sentence not in trial.sentences:
        last = next(reversed(trial.sentences))
        is_same_element = last.element == sentence.element and last.penn == sentence.penn
        if is_same_element and number > max(trial.sentences[last]):
            sentence = last
    trial.sentences.setdefault(sentence, {})[number] = line


def _is_copy(line: Line, other: Line) -> bool:
    return (line.item, line.element, line.values) == (other.item, other.element, other.values)


def _word_number(line: Line) -> int:
    if not line.values[NUMBER].isdecimal() or not line.item.isdecimal():
        raise InputError(
            f"{line.where} has a reading time, but no number for its word or its item. Correct it, or give the file "
            "as it was downloaded."
        )
    return int(line.values[NUMBER])


def _field(line: Line) -> dict[str, str]:
    """What the line says that the reader chose or typed, if anything."""
    name, value = line.values[FIELD], line.values.get(FIELD_VALUE, "")
    if line.penn and line.penn.kind not in ("Html", "Controller-Form"):
        if name not in _CHOICES:
            return {}
        name = line.penn.name
    if name in ("", "_REACTION_TIME_") or value in NO_VALUE:
        return {}
    return {name: value}


def _attach_questions(trials: list[IbexTrial]) -> list[Line]:
    """A question that is an item of its own goes to the sentence before it, if both name the same item or group.

    Gives the questions with a right answer that go to no sentence.
    """
    strays = []
    read: IbexTrial | None = None
    for trial in trials:
        if trial.sentences:
            read = trial
        elif read and _same_item(read.words[0], trial.first):
            if trial.questions or trial.fields:
                read.logged_later = trial.first.logged | read.logged_later
            read.questions += trial.questions
            read.fields = trial.fields | read.fields
            trial.fields = {}
        else:
            strays += [line for line in trial.questions if line.values[CORRECT] not in NO_VALUE]
    return strays


def _same_item(sentence: Line, other: Line) -> bool:
    read, asked = _items_of(sentence), _items_of(other)
    shared = read.keys() & asked.keys()
    if shared:
        return all(read[name] == asked[name] for name in shared)
    if asked:  # the two templates spell the column differently, so the likeliest of each are compared
        return next(iter(read.values()), None) == next(iter(asked.values()))
    return bool(other.group) and other.group == sentence.group


def _items_of(line: Line) -> dict[str, str]:
    """The logged values that name the line's item, the likeliest first."""
    filled = [name for name, value in line.logged.items() if value not in NO_VALUE]
    names = named_as(filled, ITEM_NAMES) or [name for name in filled if name.lower().startswith("item")]
    return {name.lower(): line.logged[name] for name in names}


def _fields_of_reader(trials: list[IbexTrial]) -> dict[str, str]:
    """What has one value in all of the trials in which nothing was read, such as a form's age or a logged id."""
    values: dict[str, set[str]] = defaultdict(set)
    for trial in trials:
        for name, value in (trial.first.logged | trial.fields).items():
            if value not in NO_VALUE and not name.startswith("column_"):
                values[name].add(value)
    return {name: min(found) for name, found in values.items() if len(found) == 1}


def _refuse_two_people(sending: Sending, trials: list[IbexTrial]) -> None:
    """Without the comments, two people of one network who finished in the same second look like one."""
    if sending.heading:
        return
    seen = set()
    for trial in trials:
        if trial.first.item in seen:
            raise InputError(
                f"{trial.first.where}: item {trial.first.item} comes again in the results that were received at "
                f"{sending.received}. Only the comments can tell whether these are two readers. Give the file as it "
                "was downloaded."
            )
        seen.add(trial.first.item)


def _sent_once(readers: list[Reader], label: str) -> list[Reader]:
    """Results can arrive twice: after a lost connection, in two downloads, or once midway and again at the end."""
    kept: list[Reader] = []
    by_start: dict[tuple[object, ...], list[Reader]] = defaultdict(list)
    twice = []
    for reader in readers:
        alike = by_start[reader.sending.address, reader.trials[0].content]
        earlier = next((other for other in alike if _agree_so_far(reader, other)), None)
        if earlier is None:
            alike.append(reader)
            kept.append(reader)
            continue
        twice.append(earlier.name)
        if len(reader.trials) >= len(earlier.trials):
            earlier.trials = reader.trials
            earlier.fields = earlier.fields | reader.fields
    if twice:
        note(f"{label}: the results of reader(s) {listing(dict.fromkeys(twice))} are there again, and count once.")
    return kept


def _agree_so_far(first: Reader, second: Reader) -> bool:
    """Whether the trials of the shorter sending are the first trials of the longer."""
    return all(trial.content == other.content for trial, other in zip(first.trials, second.trials, strict=False))


def _named_apart(readers: list[Reader]) -> list[Reader]:
    seen: Counter[str] = Counter()
    for reader in readers:
        seen[reader.name] += 1
        if seen[reader.name] > 1:
            reader.name += f"-{seen[reader.name]}"
    return readers
