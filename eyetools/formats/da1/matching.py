"""Whether the region file is the one for these trials."""

from ...messages import InputError, listing, note, spell
from .regions import Regions
from .trials import Da1Trial, ItemVersion


def with_regions(trials: list[Da1Trial], regions: Regions) -> list[Da1Trial]:
    """The trials that have regions. Only whole conditions may lack them, as fillers and questions do."""
    unlisted = [trial for trial in trials if trial.design not in regions.spans]
    if not unlisted:
        return trials
    _refuse_swapped_fields(trials, len(trials) - len(unlisted), regions)
    conditions = sorted({design.condition for design in regions.spans})
    if len(unlisted) == len(trials):
        items = [design.item for design in regions.spans]
        raise InputError(
            f"{unlisted[0].place}: {regions.file} has no row for {unlisted[0].design}, nor for any other trial. It has "
            f"items {min(items)} to {max(items)} in conditions {listing(conditions, 10)}. Name this experiment's file "
            f"with {spell('region_file')}."
        )
    lacking = [trial for trial in unlisted if trial.design.condition in conditions]
    if lacking:
        raise InputError(
            f"{lacking[0].place}: {regions.file} has no row for {lacking[0].design}. In all, {len(lacking):,} trial(s) "
            f"lack one, of item(s) {listing(sorted({trial.design.item for trial in lacking}), 10)}. Add the rows, or "
            "delete those trials."
        )
    others = sorted({trial.design.condition for trial in unlisted})
    note(
        f"Left out {len(unlisted):,} of {len(trials):,} trials, since {regions.file} has no row for their "
        f"condition(s): {listing(others, 10)}. The first is {unlisted[0].place}. Unless they are fillers or questions, "
        "add their rows."
    )
    listed = [trial for trial in trials if trial.design in regions.spans]
    lost_readers = sorted({trial.reader for trial in trials} - {trial.reader for trial in listed})
    if lost_readers:
        note(f"No trial of {listing(lost_readers)} has regions in {regions.file}. Check that the files belong here.")
    return listed


def _refuse_swapped_fields(trials: list[Da1Trial], n_listed: int, regions: Regions) -> None:
    swapped = {ItemVersion(design.condition, design.item): place for design, place in regions.places.items()}
    fitting = [trial for trial in trials if trial.design in swapped]
    if len(fitting) <= n_listed:
        return
    example = next(trial for trial in fitting if trial.design not in regions.spans)
    raise InputError(
        f"{swapped[example.design]}: item and condition seem to be swapped. As it is, the file has rows for "
        f"{n_listed:,} of {len(trials):,} trials, and none for {example.design} ({example.place}). The other way "
        f"round, it has them for {len(fitting):,}. Swap its first two fields: a row of this kind has "
        f"{regions.kind.fields}."
    )
