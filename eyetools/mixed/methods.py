"""The methods paragraph and its references, from a result and from the record that `features` left."""

import re
from typing import Any

from .frames import Result
from .layout import decimals, number, reasons

_REFERENCES = {
    "lme4": "Bates, D., Mächler, M., Bolker, B., & Walker, S. (2015). Fitting linear mixed-effects models using lme4. "
    "Journal of Statistical Software, 67(1), 1–48.",
    "Kuznetsova": "Kuznetsova, A., Brockhoff, P. B., & Christensen, R. H. B. (2017). lmerTest package: Tests in linear "
    "mixed effects models. Journal of Statistical Software, 82(13), 1–26.",
    "emmeans": "Lenth, R., & Piaskowski, J. emmeans: Estimated marginal means, aka least-squares means. R package.",
    "Nakagawa": "Nakagawa, S., & Schielzeth, H. (2013). A general and simple method for obtaining R² from generalized "
    "linear mixed-effects models. Methods in Ecology and Evolution, 4(2), 133–142.",
    "Johnson": "Johnson, P. C. D. (2014). Extension of Nakagawa & Schielzeth's R²GLMM to random slopes models. "
    "Methods in Ecology and Evolution, 5(9), 944–946.",
    "Pimentel": "Pimentel, T., & Meister, C. (2024). How to compute the probability of a word. Proceedings of EMNLP.",
    "wordfreq": "Speer, R. (2022). wordfreq (version 3). Python package.",
    "Li, Reich": "Li, J., Reich, D. R., & Hsu, Y. Lending eyesight to language models: Modeling and probing human "
    "scanpath through Transformer decoder.",
    "R Core Team": "R Core Team. R: A language and environment for statistical computing. "
    "R Foundation for Statistical Computing.",
}
_CLEANING = {
    "exclude": "excluded trials with RULE",
    "drop_blinks": "removed fixations next to a blink",
    "merge_short": "merged fixations under LIMIT ms into a neighbouring one on the same word",
    "drop_short": "removed fixations under LIMIT ms",
    "drop_long": "removed fixations over LIMIT ms",
    "native_readers": "removed readers whose first language is not English",
    "off_text": "removed fixations off the text",
    "merge_or_drop_short": "merged or removed fixations under LIMIT ms",
    "long_trials": "removed trials of over 50 fixations",
    "short_trials": "removed trials of one fixation in a text of over 10 words",
    "final_return": "removed final fixations at the very start of the sentence",
    "raise_negative_landing": "raised negative landing positions to 0",
}


def part(record: Any, key: str) -> dict[str, Any]:
    """One section of a record, which is a file that anyone may have edited."""
    section = record.get(key) if isinstance(record, dict) else None
    return section if isinstance(section, dict) else {}


def methods_paragraph(result: Result) -> str:
    """What was done, in the order it was done. It says nothing that the result and the record do not hold."""
    steps = (_corpus, _features, _rows, _model, _predictors, _comparisons, _troubles)
    sentences = [sentence for step in steps for sentence in step(result)]
    return " ".join([*sentences, f"The analysis was run with eyetools {result['versions']['eyetools']}."])


def references(result: Result) -> list[str]:
    """The works that the paragraph cites."""
    paragraph = methods_paragraph(result)
    models = [f"The model card of {model['name']}." for role in ("lm", "bert") if (model := _model_used(result, role))]
    return sorted(text for key, text in _REFERENCES.items() if key in paragraph) + models


def feature_notes(result: Result) -> list[str]:
    """The notes that were given while the table was made."""
    notes = (result["features"] or {}).get("notes")
    return [str(text) for text in notes] if isinstance(notes, list) else [notes] if isinstance(notes, str) else []


def _uses(result: Result, pattern: str) -> bool:
    return any(re.fullmatch(rf"({pattern})(_lag\d+)?", name) for name in result["variables"])


def _model_used(result: Result, role: str) -> dict[str, Any]:
    columns = {"lm": "surprisal|lm_entropy", "bert": "cosine", "eyelm": "eyelm_.*"}[role]
    model = part(part(result["features"], "models"), role)
    return model if "name" in model and _uses(result, columns) else {}


def _named(model: dict[str, Any]) -> str:
    return f"{model['name']} (revision {str(model['revision'])[:12]})" if model.get("revision") else str(model["name"])


def _corpus(result: Result) -> list[str]:
    sentences = ["The fixations are simulated, not recorded from readers."] if result["simulated"] else []
    steps = part(result["features"], "corpus").get("cleaning")
    if isinstance(steps, list) and (done := [_cleaning_step(step) for step in steps if isinstance(step, dict)]):
        sentences.append(f"Before computing any measure, we {'; then '.join(done)}.")
    return sentences


def _cleaning_step(step: dict[str, Any]) -> str:
    name, limit = str(step.get("step")), str(step.get("ms")).removesuffix(".0")
    counts: list[str] = []
    for noun in ("fixation", "trial", "reader"):
        count, left = step.get(f"{noun}s_removed", step.get(f"{noun}s_changed")), step.get(f"{noun}s_left")
        if isinstance(count, int) and (count or not counts):
            share = f", {count / (count + left):.1%}" if count and isinstance(left, int) else ""
            counts.append(f"{count:,} {noun}{'s' * (count != 1)}{share}")
    done = _CLEANING.get(name, name).replace("LIMIT", limit).replace("RULE", str(step.get("rule")))
    return f"{done} ({'; '.join(counts)})"


def _correction(result: Result) -> str:
    corrected = part(result["features"], "options").get("boundary_correction")
    if corrected is None or not _uses(result, "surprisal"):
        return ""
    if not corrected:
        return ", without a word-boundary correction"
    partly = any("word-boundary correction is off" in text for text in feature_notes(result))
    return ", with the word-boundary correction of Pimentel and Meister (2024)" + (
        " only where the script and the tokenizer mark word boundaries" if partly else ""
    )


def _features(result: Result) -> list[str]:
    record = result["features"] or {}
    options, versions = part(record, "options"), part(record, "versions")
    unit = f", in {record['unit']}," if record.get("unit") else ""
    sentences = []
    if model := _model_used(result, "lm"):
        measures = [name for name in ("surprisal", "entropy") if _uses(result, f"(lm_)?{name}")]
        sentences.append(f"Word {' and '.join(measures)}{unit} came from {_named(model)}{_correction(result)}.")
    if model := _model_used(result, "bert"):
        at = f"layer {model['layer']} of " if "layer" in model else ""
        sentences.append(f"The cosine between a word and its preceding context came from {at}{_named(model)}.")
    if model := _model_used(result, "eyelm"):
        folds = f", cross-fitted in {options['cross_fit']} folds" if options.get("cross_fit") else ""
        named = _named(model | {"name": "bundled with eyetools"} if model["name"] == "bundled" else model)
        sentences.append(f"EyeLM scores (Li, Reich and Hsu){unit} came from the model {named}{folds}.")
        if any("are in-sample" in text for text in feature_notes(result)):
            sentences.append("Texts of this corpus were among its training texts, so their scores are in-sample.")
    libraries = [f"{name} {versions[name]}" for name in ("eyetools", "transformers", "torch") if name in versions]
    if sentences and libraries:
        sentences.append(f"These were computed with {', '.join(libraries)}.")
    from_wordfreq = "frequency" in (options.get("add") or ()) and not options.get("frequencies")
    if _uses(result, "frequency") and from_wordfreq and "wordfreq" in versions:
        sentences.append(f"Frequency is on the Zipf scale of wordfreq {versions['wordfreq']}.")
    return sentences


def _rows(result: Result) -> list[str]:
    steps = []
    if result["excluded"]:
        steps.append(f"excluded {result['n_excluded']:,} by rule ({reasons(result['excluded'])})")
    if result["dropped"]:
        steps.append(f"dropped {result['n_dropped']:,} with missing values ({reasons(result['dropped'])})")
    total = result["n_obs"] + result["n_dropped"] + result["n_excluded"]
    groups = ", ".join(f"{count:,} levels of {name}" for name, count in result["groups"].items())
    groups = f", with {groups}" if groups else ""
    if not steps:
        return [f"All {total:,} observations in the table were analysed{groups}."]
    return [f"Of {total:,} observations, we {' and '.join(steps)}, which left {result['n_obs']:,}{groups}."]


def _model(result: Result) -> list[str]:
    versions, formula = result["versions"], result["formula"]
    family = f"{result['family']} family, {result['link']} link"
    r = f"R {versions['R']} (R Core Team)"
    lme4 = f"using lme4 {versions['lme4']} (Bates et al., 2015; optimizer {result['optimizer']}) in {r}"
    criterion = "restricted maximum likelihood" if result["reml"] else "maximum likelihood"
    sentences = {
        "lm": [f"We fitted the linear model {formula} by least squares in {r}."],
        "glm": [f"We fitted the generalised linear model {formula} ({family}) in {r}."],
        "lmer": [
            f"We fitted the linear mixed model {formula} by {criterion}, {lme4}.",
            f"Tests and 95% intervals use Satterthwaite's degrees of freedom (lmerTest {versions['lmerTest']}; "
            "Kuznetsova et al., 2017).",
        ],
        "glmer": [
            f"We fitted the generalised linear mixed model {formula} ({family}) by the Laplace approximation, {lme4}.",
            "Tests and 95% intervals are Wald's.",
        ],
    }[result["engine"]]
    if (r_squared := result["r_squared"])["conditional"] is not None:
        sentences.append(
            f"Marginal R² was {decimals(r_squared['marginal'], 3)} and conditional R² "
            f"{decimals(r_squared['conditional'], 3)} (Nakagawa & Schielzeth, 2013; Johnson, 2014)."
        )
    return sentences


def _predictors(result: Result) -> list[str]:
    sentences = [
        f"The variable {row['column']} was centred at its mean ({number(row['mean'])})"
        + (f" and divided by its SD ({number(row['std_dev'])})." if row["std_dev"] else ".")
        for row in result["scaling"]
    ]
    for coding in result["coding"]:
        levels, matrix = coding["levels"], coding["matrix"]
        baseline = [level for level, weights in zip(levels, matrix, strict=True) if not any(weights)]
        if len(baseline) == 1 and all(sorted(column)[-2:] == [0, 1] for column in zip(*matrix, strict=True)):
            how = f"had treatment coding, with {baseline[0]} as the reference"
        elif len(coding["terms"]) == 1:
            how = "was coded " + ", ".join(
                f"{row[0]:+.3g} for {level}" for level, row in zip(levels, matrix, strict=True)
            )
        else:
            columns = (
                ", ".join(f"{round(weight, 12) + 0:.3g}" for weight in column) for column in zip(*matrix, strict=True)
            )
            how = f"({', '.join(levels)}) was coded with the columns " + ", ".join(f"({column})" for column in columns)
        sentences.append(f"The factor {coding['factor']} {how}.")
    return sentences


def _comparisons(result: Result) -> list[str]:
    sentences = []
    if test := result.get("comparison"):
        how = "by a likelihood-ratio test" if test["nested"] else "by AIC, as the two are not nested"
        sentences.append(f"It was compared with {test['against']}, fitted to the same observations, {how}.")
    if gain := result.get("held_out"):
        sentences.append(
            f"The gain in held-out log-likelihood (nats per observation) came from {gain['folds']}-fold "
            f"cross-validation by {gain['fold_by']} (seed {gain['seed']}), with a standard error clustered by "
            f"{gain['fold_by']} and a one-sided sign-flip permutation test."
        )
    if result.get("means"):
        adjustments = ", ".join(dict.fromkeys(row["adjust"] for row in result["pairs"]))
        sentences.append(
            f"Marginal means and pairwise contrasts came from emmeans {result['versions']['emmeans']} "
            f"(adjustment of p values: {adjustments})."
        )
    return sentences


def _troubles(result: Result) -> list[str]:
    test = result.get("comparison") or {"singular": False, "converged": True}
    tried = ", ".join(attempt["optimizer"] for attempt in result["attempts"])
    sentences = {
        "The fit was singular.": result["singular"],
        "The fit did not converge.": not result["converged"],
        f"The optimizers {tried} were all tried.": len(result["attempts"]) > 1,
        "The smaller model's fit was singular.": test["singular"],
        "The smaller model's fit did not converge.": not test["converged"],
    }
    return [text for text, applies in sentences.items() if applies]
