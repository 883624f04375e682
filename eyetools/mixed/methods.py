"""The methods paragraph. It says nothing that a model's result and its table's record do not hold."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

from ..record import Record, Step
from .document import capital, code, counted, decimals, italic, number, percent, plain, series
from .frames import Result
from .labels import Labels
from .references import CORPORA, cite, cite_model, cite_program
from .rules import Reasons, condition_words, exclusion_words, names_of_loss, names_of_step

# What we did in each step. {under} and {over} are its threshold, and {which} and {distance} its other settings.
_STEPS = {
    "exclude": "excluded the trials {which}",
    "exclude_readers": "excluded the readers {which}",
    "exclude_trials": "excluded individually listed trials",
    "start_within": "removed the fixations before a trial’s first on one of its first {words} words",
    "drop_strays": "removed fixations that strayed from the line being read",
    "drop_blinks": "removed fixations next to a blink",
    "merge_short": "merged fixations {under} into a neighbouring one on the same word",
    "merge_nearby": "merged fixations {under} into a neighbouring one within {distance}",
    "merge_within_word": "merged three or more fixations {under} on a word that had no longer one",
    "drop_short": "removed fixations {under}",
    "drop_long": "removed fixations {over}",
    "native_readers": "removed readers whose first language is not English",
    "off_text": "removed fixations off the text",
    "merge_or_drop_short": "merged or removed fixations {under}",
    "long_trials": "removed trials of over 50 fixations",
    "short_trials": "removed trials of one fixation in a text of over 10 words",
    "final_return": "removed final fixations at the very start of the sentence",
    "raise_negative_landing": "raised negative landing positions to 0",
}
_COSINES = {
    "cosine": "The cosine between a word and its preceding context",
    "cosine_additive": "The cosine between a word and the sum of the words before it",
    "lm_cosine": "The causal model’s cosine between a word and its preceding context",
}
_POOLING = {"first": ", with each word’s first subtoken", "mean": ", with the mean of each word’s subtokens"}
_SIMULATED_READERS = {"eyelm_skip_probability", "eyelm_n_fixations", "eyelm_gaze", "eyelm_total_time"}
_GROUPS = ("reader_id", "text_id", "item")
_ADJUSTMENTS = {"tukey": "Tukey’s method", "bonferroni": "Bonferroni’s method", "sidak": "Šidák’s method"}
TROUBLES = {"singular": "was singular", "not converged": "did not converge", "failed": "failed"}


def methods_paragraph(result: Result) -> str:
    """What was done, in the order in which it was done, as plain text."""
    return plain(methods(result))


def methods(result: Result) -> str:
    """The paragraph with its styles and citations, for a document."""
    record, labels = Record.from_dict(result["features"]), Labels(result.get("labels") or {})
    n_rows = result.get("n_rows") or result["n_obs"] + result["n_dropped"] + result["n_excluded"]
    reasons = reasons_of(result)
    groups = series(group_size(name, count, labels) for name, count in result["groups"].items())
    sentences = [
        *table_sentences(record, result["variables"], n_rows, labels, reasons),
        *id_sentences(result.get("between_readers") or [], result.get("between_items") or [], labels),
        *code_sentences(result.get("codes") or [], labels),
        *row_sentences(_losses(result, n_rows), n_rows, labels, reasons, groups),
        *_model(result),
        *_simplification(result, labels),
        *_predictors(result, labels),
        *_comparisons(result),
        *_troubles(result),
        f"The analysis was run with eyetools {result['versions']['eyetools']}.",
    ]
    return " ".join(sentences)


def reasons_of(result: Result) -> Reasons:
    """The reasons that the user gave for a model's rules. One for a rule that it lacks is refused."""
    steps = Record.from_dict(result["features"]).steps
    return Reasons.of(result.get("reason"), [*map(names_of_step, steps), *map(names_of_loss, result.get("losses", ()))])


def id_sentences(between_readers: Sequence[str], between_items: Sequence[str], labels: Labels) -> list[str]:
    """Where one id stood for several readers or items."""
    return [
        f"{units} were numbered anew for each {series(map(labels.column, columns))}, and were told apart by that."
        for units, columns in (("Readers", between_readers), ("Items", between_items))
        if columns
    ]


def code_sentences(codes: Iterable[Mapping[str, Any]], labels: Labels) -> list[str]:
    """Which numbers stood for a missing value. Each of `codes` has a `column`, a `value`, and its count `n`."""
    told = [f"{one['value']:g} in {labels.column(one['column'])} ({counted(one['n'], 'value')})" for one in codes]
    return [f"We took {series(told)} as missing."] if told else []


def group_size(column: str, count: int, labels: Labels) -> str:
    """Such as `31 readers`, or `12 levels of school`."""
    if column in _GROUPS:
        return counted(count, Labels().column(column))
    return f"{counted(count, 'level')} of {labels.column(column)}"


def adjustment(method: str) -> str:
    """The name of a correction of p values, with its citation."""
    cited = {
        "holm": f"Holm’s method ({cite('holm')})",
        "fdr": f"the false discovery rate ({cite('fdr')})",
    }
    return (_ADJUSTMENTS | cited).get(method.lower().replace("bh", "fdr"), f"the method {method}")


def table_sentences(
    record: Record, columns: Iterable[str], n_rows: int | None, labels: Labels, reasons: Reasons
) -> list[str]:
    """How a table was made, as far as that bears on some of its `columns`. It now has `n_rows` rows."""
    sentences = ["The fixations are simulated, not recorded from readers."] * record.simulated
    made = n_rows if record.n_rows is None or n_rows is None else record.n_rows
    if n_rows is not None and made is not None and n_rows > made:
        # Tables were joined, and the record is that of only one.
        return [
            *sentences,
            f"[To complete: the table has {n_rows:,} rows, but its record describes a table of {made:,}. Say how the "
            "fixations were cleaned and the predictors computed.]",
        ]
    sentences += [*cleaning_sentences(record, labels, reasons), *feature_sentences(record, columns)]
    if n_rows is not None and made is not None and n_rows < made:
        sentences.append(
            f"Of the {made:,} rows computed, {made - n_rows:,} had been removed before the analysis "
            "[to complete: say by what rule]."
        )
    return sentences


def cleaning_sentences(record: Record, labels: Labels, reasons: Reasons) -> list[str]:
    """What was done to the trials and fixations, with the counts."""
    sentences: list[str] = []
    steps_done = [step for step in record.steps if step.step != "assign_lines"]
    for _, steps in groupby(steps_done, key=lambda step: str(step.step).startswith("exclude")):
        phrases = (step_phrase(step, labels) + _step_details(step, reasons) for step in steps)
        # Steps in a row that begin alike say that once.
        runs = groupby(phrases, key=lambda phrase: "removed fixations " * phrase.startswith("removed fixations "))
        done = series(lead + series(phrase.removeprefix(lead) for phrase in run) for lead, run in runs)
        sentences.append(f"We then {done}." if sentences else f"We first {done}.")
    if len(steps_done) < len(record.steps):
        corrected = (
            "Fixations were assigned to lines by eyetools’ hidden Markov model, to correct vertical drift "
            f"(a problem reviewed by {cite('drift')})."
        )
        sentences.insert(0, corrected)
    return sentences


def step_phrase(step: Step, labels: Labels) -> str:
    """What one step did, such as `removed fixations under 80 ms`."""
    settings = step.settings if isinstance(step.settings, dict) else {}
    ms, distance = (str(value).removesuffix(".0") for value in (step.ms, settings.get("distance")))
    inclusive = settings.get("inclusive")
    return _STEPS.get(str(step.step), "applied the step {step}").format(
        step=step.step,
        which=exclusion_words(step, labels),
        words=settings.get("words"),
        under=f"of {ms} ms or less" if inclusive else f"under {ms} ms",
        over=f"of {ms} ms or more" if inclusive else f"over {ms} ms",
        distance=f"{distance} {settings.get('unit')}".removesuffix("s" * (distance == "1")),
    )


def _step_details(step: Step, reasons: Reasons) -> str:
    details = [_step_counts(step)]
    if reason := reasons.of_rule(names_of_step(step)):
        details.append(f"reason: {reason}")
    return f" ({'; '.join(filter(None, details))})" if any(details) else ""


def _step_counts(step: Step) -> str:
    fixations = step.fixations_changed if step.fixations_removed is None else step.fixations_removed
    counts = {
        "fixation": (fixations, step.fixations_left),
        "reader": (step.readers_removed, None),
        "trial": (step.trials_removed, step.trials_left),
    }
    known = {noun: pair for noun, pair in counts.items() if isinstance(pair[0], int)}
    told = [
        counted(count, noun) + (f", {percent(count, count + left)}" if isinstance(left, int) else "")
        for noun, (count, left) in known.items()
        if count
    ]
    return "; ".join(told) or "there were none" * bool(known)


def feature_sentences(record: Record, columns: Iterable[str]) -> list[str]:
    """Where those of `columns` came from that the record shows to have been computed."""
    origins = [record.columns[name] for name in columns if name in record.columns]
    used = {origin.feature: record.models.get(origin.model or "", {}) for origin in origins}
    used = {name: model for name, model in used.items() if "name" in model or name == "frequency"}
    unit, sentences = f", in {record.unit}," * bool(record.unit), []
    for role in dict.fromkeys(origin.model or "" for origin in origins):
        model, own = record.models.get(role, {}), {origin.feature for origin in origins if origin.model == role}
        if "name" in model and (scores := [name for name in ("surprisal", "lm_entropy") if name in own]):
            names, corrected = series(name.removeprefix("lm_") for name in scores), "surprisal" in own
            sentences.append(f"Word {names}{unit} came from {_named(model)}{_correction(model) * corrected}.")
    if model := used.get("masked_surprisal", {}):
        sentences.append(f"Masked surprisal{unit} came from {_named(model)}.")
    for name, role in dict.fromkeys((one.feature, one.model or "") for one in origins if one.feature in _COSINES):
        if "name" in (model := record.models.get(role, {})):
            model = model | model[name] if isinstance(model.get(name), dict) else model
            layers = f"layer {model['layer']} of " if isinstance(model.get("layer"), int) else ""
            pooling = _POOLING.get(str(model.get("subtokens")), "")
            paper = f" (after {cite('cosine')})" * (name == "cosine")
            sentences.append(f"{_COSINES[name]}{paper} came from {layers}{_named(model)}{pooling}.")
    if model := used.get("vector_cosine", {}):
        sentences.append(f"The cosine between static word vectors came from the vectors in {model['name']}.")
    if of_eyelm := {origin.feature for origin in origins if origin.model == "eyelm" and origin.feature in used}:
        sentences += _eyelm(record, of_eyelm)
    libraries = [f"{name} {record.versions[name]}" for name in ("transformers", "torch") if name in record.versions]
    if libraries and set(used) - {"frequency", "vector_cosine"}:
        sentences.append(f"The models were run with {series(libraries)}.")
    if "frequency" in used and record.options.get("frequencies"):
        sentences.append("Frequency is on the Zipf scale, from our own frequency list.")
    elif "frequency" in used and "wordfreq" in record.versions:
        sentences.append(f"Frequency is on the Zipf scale of {cite_program('wordfreq', record.versions)}.")
    if "region" in str(record.options.get("per")):
        pooled: dict[str, list[str]] = {}
        for name in (name for name in used if name not in of_eyelm):
            how = "the sum" if name.endswith("surprisal") else "that of the first" if "entropy" in name else "the mean"
            pooled.setdefault(how, []).append(Labels().column(name))
        if pooled:
            told = series(f"{series(names)} {'are' if names[1:] else 'is'} {how}" for how, names in pooled.items())
            sentences.append(f"Over the words of a region, {told}.")
    return sentences


def _named(model: Mapping[str, Any]) -> str:
    name, citation = str(model["name"]), cite_model(str(model["name"]))
    revision = f" (revision {str(model['revision'])[:12]})" * bool(model.get("revision"))
    if plain(citation):
        return f"{name} ({citation}{revision.replace(' (', '; ') or ')'}"
    return name + revision + citation


def _correction(model: Mapping[str, Any]) -> str:
    corrected = f", with a correction for word boundaries ({cite('boundary_correction')})"
    return {
        "full": corrected,
        "partial": f"{corrected} only where the script and the tokenizer mark them",
        "off": ", without a correction for word boundaries",
    }.get(str(model.get("boundary_correction")), "")


def _eyelm(record: Record, features: set[str]) -> list[str]:
    model, folds = record.models["eyelm"], record.options.get("cross_fit")
    bundled = str(model.get("start") if folds else model["name"]).partition("-")[0] == "bundled"
    # Version 0.1 bundled one model, trained on the UCL corpus, and did not list its corpora.
    listed = model.get("corpora", ["ucl"]) if bundled else []
    corpora = [key for key in CORPORA if isinstance(listed, list) and key in listed]
    which = "the model bundled with eyetools" if bundled else f"the model {model['name']}"
    if folds:
        crossed = f"{counted(folds, 'model', True)} cross-fitted on these data, so that none scored a text it had seen"
        which = crossed + f"; each was fine-tuned from {which}" * bundled
    elif model.get("revision"):
        which += f" (revision {str(model['revision'])[:12]})"
    if corpora:
        size = counted(len(corpora), "corpus", True, "corpora")
        which += f", which was trained on {size} of eye movements ({cite(*corpora)})"
    scores, simulated = features - _SIMULATED_READERS, features & _SIMULATED_READERS
    has_unit = record.unit and any(name.endswith(("predictability", "entropy")) for name in scores)
    sentences = [f"EyeLM scores ({cite('eyelm')}){f', in {record.unit},' * bool(has_unit)} came from {which}."]
    if simulated:
        names = series(Labels().column(name) for name in sorted(simulated))
        sentences.append(f"{names} came from readers that the model simulated.")
    if model.get("in_sample") is True:
        sentences.append("Some of these texts were among its training texts, so their scores are in-sample.")
    return sentences


def _losses(result: Result, n_rows: int) -> list[Result]:
    if "losses" in result:
        return result["losses"]
    # A model that version 0.1 saved in R has only these two counts.
    losses = [{"kind": "selection", "rule": None, "n": result["n_excluded"], "of": n_rows}] * bool(result["excluded"])
    dropped = {"kind": "missing", "rule": None, "n": result["n_dropped"], "of": n_rows - result["n_excluded"]}
    return losses + [dropped] * bool(result["dropped"])


def row_sentences(losses: list[Result], n_rows: int, labels: Labels, reasons: Reasons, groups: str = "") -> list[str]:
    """Which of a table's rows were selected, which lacked a value and which were trimmed, each counted apart."""
    sentences: list[str] = []
    for kind, run in groupby(losses, key=lambda loss: loss["kind"]):
        some = list(run)
        lost, before = sum(loss["n"] for loss in some), some[0]["of"]
        if kind == "selection":
            rules = series(condition_words(loss, labels) + reasons.aside(names_of_loss(loss)) for loss in some)
            whole = f"the remaining {before:,}" if sentences else f"the {before:,} observations"
            sentences.append(f"Of {whole}, we selected the {before - lost:,} {rules}.")
        elif kind == "missing" and lost:
            lacking = series(f"{loss['n']:,} had no value of {loss['rule'] or 'some variable'}" for loss in some)
            sentences.append(f"Of {'these' if sentences else f'the {before:,} observations'}, {lacking}.")
        elif kind == "trim":
            sentences += [
                f"We trimmed {loss['n']:,} of {counted(loss['of'], 'observation')} ({percent(loss['n'], loss['of'])})"
                f"{_trimming(loss, labels)}{reasons.aside(names_of_loss(loss))}."
                for loss in some
            ]
    left, source = n_rows - sum(loss["n"] for loss in losses), f" from {groups}" * bool(groups)
    if not sentences:
        return [f"We analysed {counted(left, 'observation')}{source}."]
    if groups or any(loss["kind"] != "selection" for loss in losses):
        sentences.append(f"This left {counted(left, 'observation')}{source}.")
    if "skipping" in losses[-1]:
        times, measures = (series(map(labels.column, losses[-1][key])) for key in ("times", "skipping"))
        sentences.append(f"The criteria on {times} were not applied to {measures}, whose rate they would have biased.")
    return sentences


def _trimming(loss: Result, labels: Labels) -> str:
    if not loss.get("sd"):
        return f", keeping those {condition_words(loss, labels)}"
    by = [loss["by"]] if isinstance(loss.get("by"), str) else loss.get("by") or []
    within = f" of their {series(map(Labels().column, by))}" * bool(by)
    return f" that lay more than {loss['sd']:g} {italic('SD')} from the mean{within}"


def _model(result: Result) -> list[str]:
    versions, formula, engine = result["versions"], code(result["formula"]), result["engine"]
    family, r = f"({result['family']} family, {result['link']} link)", cite_program("R", versions)
    if engine in ("lm", "glm"):
        model = f"linear model {formula} by least squares" if engine == "lm" else f"generalised linear model {formula}"
        return [f"We fitted the {model}{f' {family}' * (engine == 'glm')} in {r}."]
    package = cite_program("glmmTMB" if engine == "glmmTMB" else "lme4", versions)
    using = f"using {package} in {r}" + f", with the optimizer {result['optimizer']}" * bool(result["optimizer"])
    if engine == "lmer":
        criterion, tests = "restricted " * result["reml"] + "maximum likelihood", cite_program("lmerTest", versions)
        sentences = [
            f"We fitted the linear mixed model {formula} by {criterion}, {using}.",
            f"Tests and 95% intervals use Satterthwaite’s degrees of freedom, from {tests}.",
        ]
    else:
        sentences = [
            f"We fitted the generalised linear mixed model {formula} {family} by the Laplace approximation, {using}.",
            "Tests and 95% intervals are Wald’s.",
        ]
    if (r_squared := result["r_squared"])["conditional"] is not None:
        # The paper of 2013 lacks the residual variance of the cloglog link, and has another for counts.
        revisited = result["family"] == "poisson" or result["link"] == "cloglog"
        sources = cite("r_squared_revisited" if revisited else "r_squared", "r_squared_slopes")
        sentences.append(
            f"Marginal {italic('R')}² was {decimals(r_squared['marginal'], 3)} and conditional {italic('R')}² "
            f"{decimals(r_squared['conditional'], 3)} ({sources})."
        )
    return sentences


def removed_part(step: Result, labels: Labels) -> str:
    """What one step of a simplification took out, such as `the by-item slope of freq`."""
    by = f"by-{labels.column(step['group'])} " if step.get("group") else ""
    whole = step["removed"] in ("correlations", "intercept")
    return f"the {by}{step['removed'] if whole else 'slope of ' + labels.effect(step['removed'])}"


def _simplification(result: Result, labels: Labels) -> list[str]:
    if not (steps := (result.get("simplification") or {}).get("steps")):
        return []
    told = [
        f"{series(removed_part(step, labels) for step in some)}, "
        + (f"as the fit {TROUBLES[because]}" if because in TROUBLES else f"as there were {because}")
        for because, some in groupby(steps, key=lambda step: step["because"])
    ]
    start = code(result["simplification"]["start"])
    return [f"We had started from {start} and removed, in turn, {'; and then '.join(told)}."]


def _predictors(result: Result, labels: Labels) -> list[str]:
    sentences = [
        f"{capital(labels.given.get(row['column']) or 'the variable ' + row['column'])} was centred at its mean "
        f"({number(row['mean'])})"
        + (f" and divided by its {italic('SD')} ({number(row['std_dev'])})." if row["std_dev"] else ".")
        for row in result["scaling"]
    ]
    for coding in result["coding"]:
        levels, matrix = [labels.level(coding["factor"], level) for level in coding["levels"]], coding["matrix"]
        baseline = [level for level, weights in zip(levels, matrix, strict=True) if not any(weights)]
        columns = list(zip(*matrix, strict=True))
        if len(columns) == len(levels):
            how = "had a term for each level"
        elif len(baseline) == 1 and all(sorted(column) == [0] * (len(levels) - 1) + [1] for column in columns):
            how = f"had treatment coding, with {baseline[0]} as the reference"
        elif len(columns) == 1:
            how = "was coded " + series(f"{row[0]:+.3g} for {level}" for level, row in zip(levels, matrix, strict=True))
        else:
            weights = (", ".join(f"{round(weight, 12):z.3g}" for weight in column) for column in columns)
            how = f"({', '.join(levels)}) was coded with the columns {series(f'({column})' for column in weights)}"
        sentences.append(f"The factor {labels.given.get(coding['factor'], coding['factor'])} {how}.")
    return sentences


def held_at(result: Result, request: str | None = None) -> str:
    """Where the covariates are held in a curve or in the marginal means, such as `, with length held at 4.5`."""
    requests = [request] if request else [row["of"] for row in result["means"]]
    held = {row["column"]: row["value"] for row in result.get("held_at") or [] if row["of"] in requests}
    return f", with {series(f'{name} held at {number(value)}' for name, value in held.items())}" * bool(held)


def _comparisons(result: Result) -> list[str]:
    sentences = []
    if test := result.get("comparison"):
        how = "by AIC" if test["p_value"] is None else "by a likelihood-ratio test"
        how += ", as the two are not nested" * (not test["nested"])
        sentences.append(
            f"The model was compared with {code(test['against'])}, fitted to the same observations, {how}."
        )
    if gain := result.get("held_out"):
        sentences.append(
            f"The gain in held-out log-likelihood (nats per observation) came from {gain['folds']}-fold "
            f"cross-validation by {gain['fold_by']} (seed {gain['seed']}), with a standard error clustered by "
            f"{gain['fold_by']} and a one-sided sign-flip permutation test."
        )
    if tests := result.get("curve_tests"):
        curves = series(code(test["curve"]) for test in tests)
        sentences.append(f"To test for linearity, we compared {curves} with a straight line, fitting both by ML.")
    if result.get("means"):
        emmeans = cite_program("emmeans", result["versions"])
        sentences.append(f"Marginal means and pairwise contrasts came from {emmeans}{held_at(result)}.")
        if used := [name for name in dict.fromkeys(row["adjust"] for row in result["pairs"]) if name != "none"]:
            sentences.append(f"The contrasts’ {italic('p')} values were adjusted by {series(map(adjustment, used))}.")
    return sentences


def withheld_sentences(result: Result, labels: Mapping[str, str] | None = None) -> list[str]:
    """Which figures are not given, and why. `labels` are those of the coefficients."""
    figures = {"p_value": "test", "std_error": "standard error", "random": "estimate of the random effects"}
    reasons = {"separation": "the outcome is the same in every row of a cell (separation)"}
    grouped: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for entry in result.get("withheld") or []:
        terms = [entry["terms"]] if isinstance(entry.get("terms"), str) else entry.get("terms") or []
        grouped.setdefault((entry["because"], tuple(terms)), []).append(figures.get(entry["what"], entry["what"]))
    return [
        f"No {series(what, 'or')} is given"
        + f" for {series(((labels or {}).get(term, term) for term in terms), 'or')}" * bool(terms)
        + f", because {reasons.get(because, because)}."
        for (because, terms), what in grouped.items()
    ]


def _troubles(result: Result) -> list[str]:
    test = result.get("comparison") or {"singular": False, "converged": True}
    tried = series(attempt["optimizer"] for attempt in result["attempts"])
    sentences = {
        "The fit was singular.": result["singular"],
        "The fit did not converge.": not result["converged"],
        f"The optimizers {tried} were tried.": len(result["attempts"]) > 1,
        "The smaller model’s fit was singular.": test["singular"],
        "The smaller model’s fit did not converge.": not test["converged"],
    }
    return [*(text for text, applies in sentences.items() if applies), *withheld_sentences(result)]
