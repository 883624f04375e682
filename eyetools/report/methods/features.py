"""The methods of a table's computed columns: which model or list gave each."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...measures import KINDS, our_name
from ...record import LABEL_FEATURES, OF_NEXT_WORD, UNKNOWN, Origin, Record
from ..document import code, plain
from ..labels import Labels
from ..references import CORPORA, cite, cite_model, cite_program
from ..wording import capital, counted, percent, series

# An entry of `Record.models`. Anyone may have edited a record, so no key is certain.
ModelFacts = Mapping[str, Any]

_OF_SYNTAX = {
    "pos": "parts of speech",
    "dependency": "dependencies",
    "dependency_head": "dependencies",
    "dependency_relation": "dependencies",
}
_COSINES = {
    "cosine": "The cosine between a word and its preceding context",
    "cosine_additive": "The cosine between a word and the sum of the words before it",
    "lm_cosine": "The causal model’s cosine between a word and its preceding context",
}
_POOLING = {"first": ", with each word’s first subtoken", "mean": ", with the mean of each word’s subtokens"}
_FROM_SIMULATED_READERS = {"eyelm_skip_probability", "eyelm_n_fixations", "eyelm_gaze", "eyelm_total_time"}
# What each of EyeLM's expectations of the next step is. `{0}` is the word or the region.
_OF_NEXT_STEP = {
    "eyelm_p_skipped": "its probability of going beyond the {0} rather than to it, at the step that first entered or "
    "passed it, with the end of reading counted as beyond",
    "eyelm_p_refixation": "its probability that the saccade out of a fixation stays in the {0}",
    "eyelm_p_skip": "its probability that the saccade out of a fixation jumps the next {0}",
    "eyelm_p_regression": "its probability that the saccade out of a fixation goes to an earlier {0}",
    "eyelm_duration": "the mean of its distribution for a fixation on the word that the eyes went to",
}


def feature_sentences(record: Record, columns: Iterable[str]) -> list[str]:
    """Where those of `columns` came from that the record shows to have been computed."""
    recorded = {name: record.columns[name] for name in columns if name in record.columns}
    origins = [origin for origin in recorded.values() if origin.feature != UNKNOWN]
    averaged = list(dict.fromkeys(origin.mean_of for origin in origins if origin.mean_of))
    # Only frequency has no model. Any other feature is credited only if the record names its model.
    origins = [origin for origin in origins if origin.feature == "frequency" or "name" in _model_of(origin, record)]
    model_of_feature = {origin.feature: _model_of(origin, record) for origin in origins}
    of_eyelm = {origin.feature for origin in origins if origin.model == "eyelm"}

    sentences = [*_mean_sentences(averaged, record), *_surprisal_sentences(origins, record)]
    if "masked_surprisal" in model_of_feature:
        model = _model_name(model_of_feature["masked_surprisal"])
        sentences.append(f"Masked surprisal{_in_unit(record)} came from {model}.")
    sentences += _cosine_sentences(origins, record)
    if "vector_cosine" in model_of_feature:
        vectors = model_of_feature["vector_cosine"]["name"]
        sentences.append(f"The cosine between static word vectors came from the vectors in {vectors}.")
    if of_eyelm:
        sentences += _eyelm_sentences(record, of_eyelm)
    if set(model_of_feature) - {"frequency", "vector_cosine", *_OF_SYNTAX}:
        sentences += _library_sentences(record)
    sentences += _syntax_sentences(record, model_of_feature)
    if "frequency" in model_of_feature:
        sentences += _frequency_sentences(record)
    if "region" in str(record.options.get("per")):
        sentences += _region_sentences([feature for feature in model_of_feature if feature not in of_eyelm])
    # Without this, another column's model would be taken for theirs. Mixed rows have a gap of their own.
    unknown = [code(name) for name, origin in recorded.items() if origin.feature == UNKNOWN]
    if unknown and record.reshaped != "mixed":
        sentences.append(
            f"[To complete: the values of {series(unknown)} were changed, or joined from another table. Say how they "
            "were computed.]"
        )
    return sentences


def _model_of(origin: Origin, record: Record) -> ModelFacts:
    return record.models.get(origin.model or "", {})


def _in_unit(record: Record) -> str:
    return f", in {record.unit}," if record.unit else ""


def _revision(model: ModelFacts) -> str:
    return f"revision {str(model['revision'])[:12]}" if model.get("revision") else ""


def _model_name(model: ModelFacts) -> str:
    """Such as `gpt2 (Radford et al., 2019; revision 607a30d783df)`."""
    name = str(model["name"])
    citation = cite_model(name)
    if plain(citation):
        return f"{name} ({'; '.join(filter(None, [citation, _revision(model)]))})"
    # A citation with no visible text still puts a line in the references.
    return f"{name} ({_revision(model)}){citation}" if _revision(model) else name + citation


def _mean_sentences(measures: Sequence[str], record: Record) -> list[str]:
    """Over whom each of these measures was averaged, and which of its values were left out before."""
    sentences = []
    for measure in measures:
        label = Labels().column(measure)
        kind = KINDS.get(our_name(measure) or "")
        sentence = f"For each word, we averaged {label} over its readers"
        if kind and kind.missing_when:
            sentence += f", leaving out the readings in which {kind.missing_when.format('word')}"
        sentences.append(f"{sentence}.")

        facts = record.means.get(measure, {})
        codes = facts.get("codes")
        if codes and isinstance(codes, dict):
            counts = [f"{code} ({counted(n, 'value')})" for code, n in codes.items() if isinstance(n, int)]
            sentences.append(f"Before averaging, we took {series(counts)} as missing.")
        n_outside, n_values = facts.get("n_outside"), facts.get("n_values")
        if "limits" in facts and isinstance(n_outside, int) and isinstance(n_values, int) and n_values:
            share = f"{n_outside:,} of {n_values:,}, {percent(n_outside, n_values)}"
            sentences.append(f"Before averaging, we left out values {facts['limits']} ({share}).")
    return sentences


def _surprisal_sentences(origins: Sequence[Origin], record: Record) -> list[str]:
    """A sentence for each causal model, and one each on its contexts and its layers where those were chosen."""
    sentences = []
    for role in dict.fromkeys(origin.model for origin in origins if origin.model):
        features = {origin.feature for origin in origins if origin.model == role}
        scores = [name.removeprefix("lm_") for name in OF_NEXT_WORD if name in features]
        if scores:
            model = record.models[role]
            correction = _boundary_correction(model) if "surprisal" in features else ""
            sentences.append(f"Word {series(scores)}{_in_unit(record)} came from {_model_name(model)}{correction}.")
            of_model = [origin for origin in origins if origin.model == role and origin.feature in OF_NEXT_WORD]
            sentences += _context_sentences(of_model, record) + _layer_sentences(of_model, model)
    return sentences


def _context_sentences(origins: Sequence[Origin], record: Record) -> list[str]:
    sizes = sorted({origin.context_words for origin in origins if origin.context_words})
    if not sizes:
        return []
    words = "word" if sizes == [1] else f"{series(map(str, sizes), 'or')} words"
    start = ", with no start token" if record.options.get("bos") is False else ""
    limited = f"only the {words} before each word, or fewer at the start of a text{start}"
    if any(origin.context_words is None for origin in origins):
        limited = f"either the whole text so far or {limited}"
    return [f"The model was given {limited} (after {cite('limited_context')})."]


def _layer_sentences(origins: Sequence[Origin], model: ModelFacts) -> list[str]:
    layers = sorted({origin.layer for origin in origins if origin.layer is not None})
    if not layers or layers == [model.get("n_layers")]:  # the last layer is the model's own output
        return []
    which = f"layer{'s' if len(layers) > 1 else ''} {series(map(str, layers))}"
    if "n_layers" in model:
        which += f" of {model['n_layers']}"
    if 0 in layers:
        which += ", where 0 is the embeddings"
    return [
        f"Its predictions were read from {which}, through its final normalisation and output layer (the logit lens, "
        f"as in {cite('logit_lens')})."
    ]


def _boundary_correction(model: ModelFacts) -> str:
    corrected = f", with a correction for word boundaries ({cite('boundary_correction')})"
    wordings = {
        "full": corrected,
        "partial": f"{corrected} only where the script and the tokenizer mark them",
        "off": ", without a correction for word boundaries",
    }
    return wordings.get(str(model.get("boundary_correction")), "")


def _cosine_sentences(origins: Sequence[Origin], record: Record) -> list[str]:
    sentences = []
    for origin in origins:
        if origin.feature not in _COSINES:
            continue
        model = _model_of(origin, record)
        # Where one model gave several cosines, each has its own layer and pooling under its name.
        if isinstance(model.get(origin.feature), dict):
            model = {**model, **model[origin.feature]}
        after = f" (after {cite('cosine')})" if origin.feature == "cosine" else ""
        layer = f"layer {model['layer']} of " if isinstance(model.get("layer"), int) else ""
        pooling = _POOLING.get(str(model.get("subtokens")), "")
        sentences.append(f"{_COSINES[origin.feature]}{after} came from {layer}{_model_name(model)}{pooling}.")
    # A feature and its lags give the same sentence.
    return list(dict.fromkeys(sentences))


def _syntax_sentences(record: Record, model_of_feature: Mapping[str, ModelFacts]) -> list[str]:
    features = [feature for feature in _OF_SYNTAX if feature in model_of_feature]
    if not features:
        return []
    annotations = series(dict.fromkeys(_OF_SYNTAX[feature] for feature in features))
    model = model_of_feature[features[0]]
    pipeline = f"{model['name']} {model.get('revision', '')}".strip()
    program = f"spaCy {record.versions.get('spacy', '')}".strip()
    sentences = [
        f"{capital(annotations)} came from the pipeline {pipeline} of {program} ({cite('spacy')}).",
        "A word of several tokens, such as a contraction, was represented by the one highest in the parse.",
    ]
    if "dependency" in features:
        sentences.append("Dependency length is the distance in words from a word to its head, and 0 for a root.")
    return sentences


def _eyelm_sentences(record: Record, features: set[str]) -> list[str]:
    simulated = features & _FROM_SIMULATED_READERS
    has_unit = any(name.endswith(("predictability", "entropy")) for name in features - simulated)
    unit = _in_unit(record) if has_unit else ""
    sentences = [f"EyeLM scores ({cite('eyelm')}){unit} came from {_which_eyelm(record)}."]
    if simulated:
        names = series(Labels().column(name) for name in sorted(simulated))
        sentences.append(f"{names} came from readers that the model simulated.")
    if record.models["eyelm"].get("in_sample") is True:
        sentences.append("Some of these texts were among its training texts, so their scores are in-sample.")
    return sentences + _next_step_sentences(record, features)


def _next_step_sentences(record: Record, features: set[str]) -> list[str]:
    """What EyeLM's expectations are, and what it knew: an effect that is adjusted for them depends on both."""
    per = record.options.get("per")
    unit = "region" if per == "reader-region" else "word"
    names = [name for name in _OF_NEXT_STEP if name in features]
    if not names and record.options.get("use_landings") is not True:
        return []
    sentences = [f"{Labels().column(name)} is {_OF_NEXT_STEP[name].format(unit)}." for name in names]
    if per in ("reader-word", "reader-region") and set(names) - {"eyelm_p_skipped"}:
        sentences.append(f"The fixation is the first of the {unit}’s first pass.")
    if record.models["eyelm"].get("history") == "full":
        path = "the words, landing positions and durations of the reader’s fixations"
    elif record.options.get("use_landings") is True:
        path = "the words and landing positions of the reader’s fixations"
    else:
        path = "the words that the reader had fixated"
    sentences.append(f"The model was given the whole text, and {path} up to that step.")
    return sentences


def _which_eyelm(record: Record) -> str:
    model = record.models["eyelm"]
    n_folds = record.options.get("cross_fit")
    source = str(model.get("start") if n_folds else model["name"])
    is_bundled = source.partition("-")[0] == "bundled"
    which = "the model bundled with eyetools" if is_bundled else f"the model {model['name']}"
    if n_folds:
        models = counted(n_folds, "model", spell_out=True)
        cross_fitted = f"{models} cross-fitted on these data, so that none scored a text it had seen"
        which = f"{cross_fitted}; each was fine-tuned from {which}" if is_bundled else cross_fitted
    elif _revision(model):
        which += f" ({_revision(model)})"

    # A record that lists no corpora is from the first bundled model, which was trained on the UCL corpus.
    listed = model.get("corpora", ["ucl"])
    if not is_bundled or not isinstance(listed, list):
        return which
    corpora = [key for key in CORPORA if key in listed]
    if not corpora:
        return which
    n_corpora = counted(len(corpora), "corpus", spell_out=True, plural="corpora")
    return f"{which}, which was trained on {n_corpora} of eye movements ({cite(*corpora)})"


def _library_sentences(record: Record) -> list[str]:
    libraries = [f"{name} {record.versions[name]}" for name in ("transformers", "torch") if name in record.versions]
    return [f"The models were run with {series(libraries)}."] if libraries else []


def _frequency_sentences(record: Record) -> list[str]:
    if record.options.get("frequencies"):
        return ["Frequency is on the Zipf scale, from our own frequency list."]
    if "wordfreq" in record.versions:
        return [f"Frequency is on the Zipf scale of {cite_program('wordfreq', record.versions)}."]
    return []


def _region_sentences(features: Sequence[str]) -> list[str]:
    """How the features of a region follow from those of its words."""
    names_by_rule: dict[str, list[str]] = {}
    for feature in features:
        names_by_rule.setdefault(_region_rule(feature), []).append(Labels().column(feature))
    clauses = [f"{series(names)} {'are' if len(names) > 1 else 'is'} {rule}" for rule, names in names_by_rule.items()]
    return [f"Over the words of a region, {series(clauses)}."] if clauses else []


def _region_rule(feature: str) -> str:
    if feature.endswith("surprisal"):
        return "the sum"
    if feature in LABEL_FEATURES:
        return "the sequence"
    return "that of the first" if "entropy" in feature else "the mean"
