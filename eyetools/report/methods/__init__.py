"""The one writer of methods, for a model, a table of means and an experiment.

It says nothing that the estimates, the ledger and the table's record do not hold. Each topic is worded in one module:

- `data` says how the table was made, and `features` where its computed columns came from;
- `losses` tells what the ledger holds;
- `model` describes one model, and `experiment` and `experiment_models` the design and the models of an experiment.
"""

from collections.abc import Sequence

from ...estimates import ComputedColumn, Estimates
from ...ledger import Ledger
from ...record import Record
from ..labels import Labels
from . import data, experiment, experiment_models, losses, model
from .experiment import Procedure
from .features import feature_sentences

__all__ = ["Procedure", "experiment_methods", "feature_sentences", "means_methods", "model_methods"]


def model_methods(estimates: Estimates) -> str:
    """A paragraph on one model, in the order in which things were done."""
    record = estimates.record
    ledger = estimates.ledger()
    labels = Labels(estimates.labels)
    sentences = [
        *data.source_sentences(record, estimates.variables, estimates.computed, estimates.n_rows, ledger, labels),
        *data.id_sentences(estimates.between_readers, estimates.between_items, labels),
        *losses.code_sentences(ledger, labels),
        *losses.row_sentences(ledger, estimates.n_rows, labels, model.group_sizes(estimates, labels)),
        *model.model_sentences(estimates, labels),
        data.version_sentence(estimates.versions),
    ]
    return " ".join(sentences)


def means_methods(
    record: Record,
    measures: Sequence[str],
    n_rows: int,
    ledger: Ledger,
    labels: Labels,
    computed: Sequence[ComputedColumn] = (),
) -> str:
    """A paragraph on the observed means of a table that had `n_rows` rows."""
    sentences = [
        *data.source_sentences(record, measures, computed, n_rows, ledger, labels),
        *losses.code_sentences(ledger, labels),
        *losses.row_sentences(ledger, n_rows, labels),
        *losses.limit_sentences(ledger, labels),
    ]
    return " ".join(sentences)


def experiment_methods(done: Procedure) -> list[str]:
    """Three paragraphs: the design and the cleaning, the measures, and the models.

    They do not say that data are simulated, since that stands above them.
    """
    factorial, ledger, labels = done.factorial, done.ledger, done.labels
    columns = [*factorial.covariates, *factorial.moderators, *factorial.measures]
    # A feature is credited even if the models have only a function of it, such as its log odds.
    for name, inputs in reversed(done.inputs):
        if name in columns:
            columns += inputs
    on_data = [
        *experiment.design_sentences(done),
        *data.table_sentences(done.record, columns, done.n_rows, ledger, labels),
        *experiment.removed_fixation_sentences(done),
        *experiment.computed_column_sentences(done),
        *losses.code_sentences(ledger, labels),
    ]
    if ledger.losses:
        on_data += losses.row_sentences(ledger, ledger.losses[0].of, labels)
    on_models = [*experiment_models.model_sentences(done), data.version_sentence(done.versions)]
    return [" ".join(sentences) for sentences in (on_data, experiment.measure_sentences(done), on_models)]
