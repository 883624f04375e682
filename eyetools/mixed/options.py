"""The options of a mixed model, in the groups that `lmer`, `compare` and `power` share.

R checks their values, since `et_lmer` takes the same options without Python.
"""

from collections.abc import Callable, Mapping, Sequence

from ..design import BETWEEN_ITEMS, BETWEEN_READERS, REPEATED
from ..ledger import REASON
from ..missing import Missing
from ..options import DECIMAL, ENCODING, SHEET, Names, Pairs, option, option_group

# From R comes a function, which is given the table's columns and fills in the caller's variables.
Where = Names | Callable[[list[str]], Names]

WHERE = option(None, "Keep only the rows that meet this condition, in R code: gaze >= 80.", "CONDITION", repeat=True)
COMPUTE = option(
    None,
    "A new column, in R code: gaze=gdur - gsacc, or font=ifelse(cond > 2, 'big', 'small').",
    "NAME=EXPRESSION",
    repeat=True,
)
HYPOTHESIS = option(
    None,
    "A planned comparison of a factor's levels, which becomes the term NAME: cost=cond.b - cond.a.",
    "NAME=SUM",
    repeat=True,
)
OPTIMIZER = option(None, "Let lme4 search, with nloptwrap, bobyqa, Nelder_Mead or nlminbwrap.", "NAME")
LINK = option(None, "The family's link, such as log or identity. By default, as in R.", "NAME")
LABELS = option(
    None, "The text to show in tables and figures for a term, a column or a level.", "TERM=TEXT", repeat=True
)
POOLED = option(False, "Take the means and SDs over all observations, instead of averaging each reader first.")


@option_group
class FileOptions:
    """How a table's file is read."""

    encoding: str | None = ENCODING
    decimal: str | None = DECIMAL
    sheet: str | None = SHEET
    region_columns: Names = option(
        None,
        "The file has a column for each of these regions, and one measure, named by its stem.",
        "LIST",
        repeat=True,
    )


@option_group
class RowOptions:
    """Which rows are fitted, and what is computed from them first."""

    compute: Pairs = COMPUTE
    where: Names = WHERE
    trim_sd: float | None = option(
        None, "Leave out outcomes over this many SDs from their reader's mean, on the formula's scale.", "N", kind=float
    )
    trim_by: Names = option(None, "The columns within which to trim. By default, the reader.", "COLUMNS", repeat=True)
    absent: Missing = Missing()


@option_group
class CodingOptions:
    """How the predictors enter the model."""

    factor: Names = option(None, "Take these columns as labels, not numbers.", "COLUMNS", repeat=True)
    levels: Mapping[str, Sequence[str]] | None = option(
        None, "The order of a factor's levels.", "COLUMN=A,B,C", repeat=True
    )
    contrast: Mapping[str, str] | None = option(
        None,
        "A factor's coding: treatment, sum, half (centred: -0.5, +0.5), successive or helmert. By default treatment, "
        "but for power it is half, as in an experiment.",
        "COLUMN=CODING",
        repeat=True,
    )
    hypothesis: Pairs = HYPOTHESIS
    reference: Mapping[str, str] | None = option(None, "A factor's baseline.", "COLUMN=LEVEL", repeat=True)
    scale: Names = option(None, "Standardise these columns over the rows fitted.", "COLUMNS", repeat=True)
    center: Names = option(None, "Subtract the mean of the rows fitted from these columns.", "COLUMNS", repeat=True)


@option_group
class ModelOptions:
    """All that can be said of a model, besides its formula."""

    family: str = option("gaussian", "gaussian, binomial, poisson, gamma or inverse.gaussian.", "NAME")
    link: str | None = LINK
    reml: bool = option(True, "Fit a linear mixed model by REML rather than by maximum likelihood.")
    weights: str | None = option(
        None, "The column that says of how many observations each row is the mean, or the share.", "COLUMN"
    )
    rows: RowOptions = RowOptions()
    reason: Pairs = REASON
    between_readers: Names = BETWEEN_READERS
    between_items: Names = BETWEEN_ITEMS
    repeated: bool = REPEATED
    coding: CodingOptions = CodingOptions()
    against: str | None = option(None, "Test against this smaller formula. Both are fitted by ML.", "F0")
    folds: int | None = option(None, "Also measure that gain on held-out items, in this many folds.", "K", kind=int)
    fold_by: str | None = option(None, "The column whose values are held out. By default, the item.", "COLUMN")
    seed: int = option(1, "The seed of the folds and of their permutation test.", "N")
    means: Names = option(
        None, "Give marginal means and pairwise contrasts, as in cond or cond | group.", "FACTORS", repeat=True
    )
    adjust: str = option("tukey", "For those contrasts: tukey, holm, bonferroni, sidak, fdr or none.", "NAME")
    curve: Names = option(None, "Draw these predictors' effects, and test each against a line.", "COLUMNS", repeat=True)
    simplify: bool = option(
        False, "If a fit is singular or does not converge, remove the correlations, and then the variances of zero."
    )
    optimizer: str | None = OPTIMIZER
    retry: bool = option(True, "Where lme4 searches, try its other optimizers on a singular or unconverged fit.")
    labels: Mapping[str, str] | None = LABELS
