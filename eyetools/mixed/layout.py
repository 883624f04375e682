"""A result as titled tables of rounded numbers, the same for the screen, Markdown, LaTeX and HTML."""

import math
from dataclasses import dataclass

from .frames import Result


@dataclass(frozen=True)
class Table:
    """Cells of text. The first `labels` columns hold names, and the rest numbers."""

    title: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1
    footnote: str = ""


def number(value: float | None, digits: int = 4) -> str:
    """At least `digits` significant digits, so that a small slope never shows as 0.

    >>> [number(x) for x in (251.405105, 0.000123456, 12345.678, 1.5e-9, 0, None)]
    ['251.4', '0.0001235', '12346', '1.500e-09', '0', '']
    """
    if not value:
        return "" if value is None else "0"
    size = math.floor(math.log10(abs(value)))
    return f"{value:.{max(0, digits - 1 - size)}f}" if -6 < size < 12 else f"{value:.{digits - 1}e}"


def decimals(value: float | None, places: int = 2) -> str:
    """A fixed number of decimals; empty for a missing value."""
    return "" if value is None else f"{value:.{places}f}"


def p_value(value: float | None) -> str:
    """Three decimals, or more where rounding would carry it across 0.05.

    >>> [p_value(p) for p in (0.0004, 0.04996, 0.05, 0.2)]
    ['<0.001', '0.04996', '0.050', '0.200']
    """
    if value is None:
        return ""
    if value < 0.001:
        return "<0.001"
    return next((f"{value:.{n}f}" for n in range(3, 17) if (round(value, n) < 0.05) == (value < 0.05)), str(value))


def title(result: Result) -> str:
    """What kind of model it is."""
    family = f"{result['family']}, {result['link']} link"
    return {
        "lm": "Linear model (lm)",
        "glm": f"Generalised linear model (glm; {family})",
        "lmer": f"Linear mixed model, fitted by {'REML' if result['reml'] else 'ML'}",
        "glmer": f"Generalised linear mixed model ({family}), fitted by ML (Laplace)",
    }[result["engine"]]


def verdict(result: Result) -> str:
    """The few words that must go wherever the numbers go; empty for a sound fit of real data."""
    troubles = {
        "The fit is singular.": result["singular"],
        "The fit did not converge.": not result["converged"],
        "The fit has warnings.": result["messages"] and result["converged"] and not result["singular"],
        "The data are simulated.": result["simulated"],
    }
    return " ".join(text for text, applies in troubles.items() if applies)


def reasons(counts: list[Result]) -> str:
    """Counts of rows, each with its reason."""
    return "; ".join(
        f"{row['n']:,} {'' if row['reason'].startswith('missing ') else 'where '}{row['reason']}" for row in counts
    )


def facts(result: Result) -> list[tuple[str, str]]:
    """The lines above the tables, each with its label."""
    groups = ", ".join(f"{count:,} {name}" for name, count in result["groups"].items())
    fit = f"log-likelihood {decimals(result['log_lik'])}, AIC {decimals(result['aic'])}, BIC {decimals(result['bic'])}"
    r_squared = {kind: decimals(value, 3) for kind, value in result["r_squared"].items() if value is not None}
    scaled = [
        f"{row['column']} (mean {number(row['mean'])}, "
        + (f"SD {number(row['std_dev'])})" if row["std_dev"] else "centred only)")
        for row in result["scaling"]
    ]
    lines = {
        "Formula": result["formula"],
        "Data": "simulated" if result["simulated"] else "",
        "Rows": f"{result['n_obs']:,} fitted, {result['n_dropped']:,} dropped"
        + (f"; groups: {groups}" if groups else ""),
        "Excluded": reasons(result["excluded"]),
        "Dropped": reasons(result["dropped"]),
        "Scaled": ", ".join(scaled),
        "Fit": f"REML criterion {decimals(result['reml_criterion'])}, {fit}" if result["reml"] else fit,
        "R-squared": ", ".join(f"{value} {kind}" if groups else value for kind, value in r_squared.items()),
    }
    return [(label, text) for label, text in lines.items() if text]


def tables(result: Result) -> list[Table]:
    """Every table that this result has."""
    found = [_fixed(result), _random(result), *map(_coding, result["coding"]), *_comparison(result), *_means(result)]
    return [table for table in found if table.rows]


def _estimates(title: str, header: list[str], rows: list[tuple[list[str], Result]], footnote: str = "") -> Table:
    has_df = any(row["df"] is not None for _, row in rows)
    tested = any("p_value" in row for _, row in rows)
    cells = [
        [*labels, number(row["estimate"]), number(row["std_error"])]
        + [decimals(row["df"], 1)] * has_df
        + ([decimals(row["statistic"]), p_value(row["p_value"])] if tested else [])
        + [f"[{number(row['conf_low'])}, {number(row['conf_high'])}]"]
        for labels, row in rows
    ]
    tests = ["t" if has_df else "z", "p"] if tested else []
    return Table(title, [*header, "Estimate", "SE", *["df"] * has_df, *tests, "95% CI"], cells, len(header), footnote)


def _fixed(result: Result) -> Table:
    remarks = ["Degrees of freedom by Satterthwaite's method."] if result["engine"] == "lmer" else []
    if result["vif"]:
        factors = [
            f"{row['term']} {decimals(row['vif'])}" + (f" ({row['df']} df)" if row["df"] > 1 else "")
            for row in result["vif"]
        ]
        remarks.append(f"Variance inflation: {', '.join(factors)}.")
    return _estimates("Fixed effects", ["Term"], [([row["term"]], row) for row in result["fixed"]], " ".join(remarks))


def _random(result: Result) -> Table:
    correlated = any(row["with_term"] for row in result["random"])
    rows = [
        [row["group"], " with ".join(filter(None, [row["term"], row["with_term"]]))]
        + [number(row["variance"]), number(row["std_dev"])]
        + [decimals(row["correlation"])] * correlated
        for row in result["random"]
    ]
    header = ["Group", "Term", "Variance", "SD", *["Correlation"] * correlated]
    return Table("Random effects" if result["groups"] else "Residual variance", header, rows, 2)


def _coding(coding: Result) -> Table:
    levels, heading = coding["levels"], f"Coding of {coding['factor']}"
    if len(levels) > 12:  # too wide for a matrix: name the levels that each term weighs
        sparse = [
            [term, ", ".join(f"{level} {weight:+.3g}" for level, weight in zip(levels, weights, strict=True) if weight)]
            for term, weights in zip(coding["terms"], zip(*coding["matrix"], strict=True), strict=True)
        ]
        baseline = [level for level, weights in zip(levels, coding["matrix"], strict=True) if not any(weights)]
        return Table(
            heading, ["Term", "Weights other than 0"], sparse, 2, f"Reference: {baseline[0]}." if baseline else ""
        )
    rows = [
        [level, *(f"{weight:+.3g}" if abs(weight) > 1e-12 else "0" for weight in weights)]
        for level, weights in zip(levels, coding["matrix"], strict=True)
    ]
    return Table(heading, ["Level", *coding["terms"]], rows)


def _comparison(result: Result) -> list[Table]:
    found = []
    if test := result.get("comparison"):
        row = [decimals(test["chisq"]), str(test["df"]), p_value(test["p_value"]), decimals(test["delta_log_lik"])]
        found.append(
            Table(
                "Likelihood-ratio test" if test["nested"] else "Comparison of models that are not nested",
                ["Chi-squared", "df", "p", "Log-likelihood gain", "AIC", "AIC of the other"],
                [[*row, decimals(result["aic"]), decimals(test["aic_against"])]],
                0,
                f"Against {test['against']}. Both models were fitted by ML to the same {result['n_obs']:,} rows.",
            )
        )
    if gain := result.get("held_out"):
        found.append(
            Table(
                "Held-out gain in log-likelihood",
                ["Nats per row", "SE", "p"],
                [[number(gain["gain"], 3), number(gain["std_error"], 3), p_value(gain["p_value"])]],
                0,
                f"{gain['folds']} folds of {gain['n_groups']:,} {gain['fold_by']}. The SE and the one-sided "
                f"permutation test take each {gain['fold_by']} as a unit.",
            )
        )
    return found


def _means(result: Result) -> list[Table]:
    found = []
    for request in dict.fromkeys(row["of"] for row in result.get("means", [])):
        means, pairs = ([row for row in result[name] if row["of"] == request] for name in ("means", "pairs"))
        within = ["Within"] if means[0]["by"] else []
        levels = [([row["level"], *[row["by"]] * len(within)], row) for row in means]
        table = _estimates(f"Marginal means of {request}", ["Level", *within], levels)
        if any(row["response"] is not None for row in means):
            table.header.append("Back-transformed")
            for cells, row in zip(table.rows, means, strict=True):
                cells.append(number(row["response"]))
        contrasts = [([row["contrast"], *[row["by"]] * len(within)], row) for row in pairs]
        adjusted = f"Adjustment of p values: {pairs[0]['adjust']}." if pairs else ""
        found += [table, _estimates(f"Pairwise contrasts of {request}", ["Contrast", *within], contrasts, adjusted)]
    return found
