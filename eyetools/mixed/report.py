"""A fitted model as a document: with R's names and four digits for the screen, or labelled for a manuscript."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..record import Record
from .document import (
    Block,
    Document,
    Facts,
    Heading,
    Items,
    Paragraph,
    Picture,
    Table,
    capital,
    code,
    decimals,
    italic,
    number,
    p_value,
    places_for,
    series,
)
from .frames import Result
from .labels import Labels
from .methods import adjustment, held_at, methods, removed_part, withheld_sentences
from .references import with_references

WITHHELD = "—"
_MOST_LEVELS_IN_A_MATRIX = 12


def screen_report(result: Result) -> Document:
    """For a terminal. The warnings come last, where the eye lands."""
    tables = _Tables(result, for_paper=False).all()
    return Document(title(result), [Facts(_facts(result)), *tables, Items("Warnings", result["messages"], "warnings")])


def tables_report(result: Result) -> Document:
    """The tables for a manuscript, with the facts before them and the remarks after."""
    remarks = [Items("Warnings", result["messages"], "warnings"), Items("Notes", result["notes"])]
    tables = _Tables(result, for_paper=True).all()
    return Document(title(result), [Paragraph(verdict(result), True), Facts(_facts(result)), *tables, *remarks])


def floats_report(result: Result) -> Document:
    """The tables alone, for LaTeX. As they will drift apart, each carries the verdict, and the first all the facts."""
    first, *others = _Tables(result, for_paper=True).all()
    facts = [f"{label}: {text}." for label, text in _facts(result).items()]
    remarks = [*facts, first.footnote, *(f"Warning: {text}" for text in result["messages"])]
    first = replace(first, title=f"{first.title}. {title(result)}", footnote=" ".join(filter(None, remarks)))
    tables = [replace(table, title=f"{table.title}. {verdict(result)}".strip()) for table in (first, *others)]
    return Document(title(result), [*tables])


def full_report(result: Result, pictures: Iterable[Picture]) -> Document:
    """Everything: warnings, tables, figures, notes, a methods paragraph and its references."""
    blocks: list[Block] = [
        Paragraph(verdict(result), warning=True),
        Items("Warnings", result["messages"], "warnings"),
        Facts(_facts(result)),
        *_Tables(result, for_paper=True).all(),
        *pictures,
        Items("Notes on the model", result["notes"]),
        Items("Notes on the table", Record.from_dict(result["features"]).notes),
        Heading("Methods"),
        Paragraph(methods(result), anchor="methods"),
    ]
    return with_references(title(result), blocks)


def figure_note(result: Result, kind: str) -> str:
    """What a reader must know of the figure of the `curves`. The others need nothing."""
    columns = dict.fromkeys(row["column"] for row in result.get("curves") or []) if kind == "curves" else ()
    name = Labels(result.get("labels") or {}).column
    curves = [f"The fitted effect of {name(one)} and its 95% band{held_at(result, one)}." for one in columns]
    points = "The points are means of the data in bins (± 1.96 SE), adjusted for the model's other effects."
    return " ".join(curves + [points] * bool(curves))


def check_labels(result: Result) -> None:
    """Refuse a label for something that the model does not have."""
    terms = [row["term"] for row in (*result["fixed"], *result["random"], *result["vif"]) if row["term"]]
    levels = {coding["factor"]: coding["levels"] for coding in result["coding"]}
    Labels(result.get("labels") or {}).check([*terms, *result["variables"], result["outcome"]], levels)


def title(result: Result) -> str:
    """What kind of model it is."""
    family = f"{result['family']}, {result['link']} link"
    return {
        "lm": "Linear model (lm)",
        "glm": f"Generalised linear model (glm; {family})",
        "lmer": f"Linear mixed model, fitted by {'REML' if result['reml'] else 'ML'}",
    }.get(result["engine"], f"Generalised linear mixed model ({family}), fitted by ML (Laplace)")


def verdict(result: Result) -> str:
    """The few words that must go wherever the numbers go; empty for a sound fit of real data."""
    troubles = {
        "The fit is singular.": result["singular"],
        "The fit did not converge.": not result["converged"],
        "The fit has warnings.": result["messages"] and result["converged"] and not result["singular"],
        "The data are simulated.": result["simulated"],
    }
    return " ".join(text for text, applies in troubles.items() if applies)


def estimate_cells(row: Result, places: int | None, apa: bool = True) -> dict[str, str]:
    """One estimate's figures as text, by the name of each. One that was withheld is a dash."""
    low, high = (decimals(row.get(end), places) for end in ("conf_low", "conf_high"))
    cells = {
        "estimate": decimals(row["estimate"], places),
        "std_error": decimals(row["std_error"], places),
        "statistic": decimals(row.get("statistic")),
        "p_value": p_value(row.get("p_value"), apa),
        "interval": f"[{low}, {high}]" if low and high else "",
    }
    return {name: text or WITHHELD for name, text in cells.items()} | {"df": decimals(row.get("df"), 1)}


def _facts(result: Result) -> dict[str, str]:
    def reasons(counts: list[Result]) -> str:
        return "; ".join(
            f"{row['n']:,} {'where ' * (not row['reason'].startswith('missing '))}{row['reason']}" for row in counts
        )

    groups = ", ".join(f"{count:,} {name}" for name, count in result["groups"].items())
    criteria = {"REML criterion": "reml_criterion", "log-likelihood": "log_lik", "AIC": "aic", "BIC": "bic"}
    r_squared = {kind: decimals(value, 3) for kind, value in result["r_squared"].items() if value is not None}
    scaled = [
        f"{row['column']} (mean {number(row['mean'])}, "
        + (f"SD {number(row['std_dev'])})" if row["std_dev"] else "centred only)")
        for row in result["scaling"]
    ]
    steps = (result.get("simplification") or {}).get("steps") or []
    lines = {
        "Formula": code(result["formula"]),
        "Reduced from": code(result["simplification"]["start"]) if steps else "",
        "Removed": "; ".join(f"{removed_part(step, Labels())} ({step['because']})" for step in steps),
        "Data": "simulated" * result["simulated"],
        "Rows": f"{result['n_obs']:,} fitted, {result['n_dropped']:,} dropped" + f"; groups: {groups}" * bool(groups),
        "Excluded": reasons(result["excluded"]),
        "Dropped": reasons(result["dropped"]),
        "Scaled": ", ".join(scaled),
        "Fit": ", ".join(
            f"{name} {decimals(result[key])}" for name, key in criteria.items() if result[key] is not None
        ),
        "R-squared": ", ".join(f"{value} {kind}" if groups else value for kind, value in r_squared.items()),
    }
    return {label: text for label, text in lines.items() if text}


class _Tables:
    """A result's tables. Those `for_paper` have readable labels, even decimals, and p values in APA style."""

    def __init__(self, result: Result, for_paper: bool) -> None:
        self.result, self.for_paper = result, for_paper
        self.labels = Labels(result.get("labels") or {})
        self.labelled = for_paper or bool(self.labels.given)
        self.terms = self._terms(row["term"] for row in result["fixed"])

    def all(self) -> list[Table]:
        codings = map(self._coding, self.result["coding"])
        found = [self._fixed(), self._random(), *codings, *self._comparison(), self._bends(), *self._means()]
        return [table for table in found if table.rows]

    def _terms(self, terms: Iterable[str]) -> dict[str, str]:
        labels = self.labels.coefficients(terms, self.result["coding"])
        return {term: self._shown(term, label) for term, label in labels.items()}

    def _shown(self, name: str, label: str) -> str:
        return self.labels.given.get(name) or capital(label) if self.labelled else name

    def _symbol(self, text: str) -> str:
        return italic(text) if self.for_paper else text

    def _places(self, values: Iterable[float | None], digits: int = 2) -> int | None:
        return places_for(values, digits, least=1) if self.for_paper else None

    def _estimates(
        self, title: str, header: list[str], rows: Sequence[tuple[list[str], Result]], note: str = ""
    ) -> Table:
        has_df = any(row["df"] is not None for _, row in rows)
        names = {"estimate": "Estimate", "std_error": self._symbol("SE")} | (
            {"df": self._symbol("df")} if has_df else {}
        )
        if any("p_value" in row for _, row in rows):
            names |= {"statistic": self._symbol("t" if has_df else "z"), "p_value": self._symbol("p")}
        names["interval"] = "95% CI"
        if any(row.get("adjust", "none") != "none" for _, row in rows):
            names |= {name: f"Adjusted {names[name]}" for name in ("p_value", "interval")}
        places = self._places(row["std_error"] for _, row in rows)
        cells = [
            [*labels, *map(estimate_cells(row, places, self.for_paper).__getitem__, names)] for labels, row in rows
        ]
        return Table(title, [*header, *names.values()], cells, len(header), note)

    def _fixed(self) -> Table:
        result, effect = self.result, self.labels.effect if self.labelled else str
        remarks = ["Degrees of freedom by Satterthwaite's method."] * (result["engine"] == "lmer")
        factors = [
            f"{effect(row['term'])} {decimals(row['vif'])}" + f" ({row['df']} df)" * (row["df"] > 1)
            for row in result["vif"]
            if row["vif"] is not None
        ]
        remarks += [f"Variance inflation: {', '.join(factors)}."] * bool(factors)
        if self.for_paper:
            scale = f", on the {result['link']} scale" * (result["link"] != "identity")
            remarks.insert(0, f"Effects on {self.labels.variable(result['outcome'])}{scale}.")
            remarks += self._simple_effects()
        rows = [([self.terms[row["term"]]], row) for row in result["fixed"]]
        return self._estimates(
            "Fixed effects", ["Term"], rows, " ".join(remarks + withheld_sentences(result, self.terms))
        )

    def _simple_effects(self) -> list[str]:
        """A label such as `freq (low − high)` would pass for a main effect, which under treatment coding it is not."""
        interacting = {part for term in self.terms if ":" in term for part in term.replace("`", "").split(":")}
        baselines = [
            f"{self.labels.variable(coding['factor'])} is {self.labels.level(coding['factor'], level)}"
            for coding in self.result["coding"]
            for level, weights in zip(coding["levels"], coding["matrix"], strict=True)
            if not any(weights) and interacting & {term.replace("`", "") for term in coding["terms"]}
        ]
        return [f"A term that interacts with a factor is estimated where {series(baselines)}."] * bool(baselines)

    def _random(self) -> Table:
        random = self.result["random"]
        correlated = any(row["with_term"] for row in random)
        variances, sds = (
            self._places(row[name] for row in random if (row["std_dev"] or 0) > self._noise())
            for name in ("variance", "std_dev")
        )
        rows = []
        for row in random:
            terms = self._terms(one["term"] for one in random if one["group"] == row["group"] and one["term"])
            names = " with ".join(terms.get(term, term) for term in (row["term"], row["with_term"]) if term)
            numbers = [decimals(row["variance"], variances), decimals(row["std_dev"], sds)]
            group = self._shown(row["group"], self.labels.column(row["group"]))
            rows.append([group, names, *numbers, *[decimals(row["correlation"])] * correlated])
        header = ["Group", "Term", "Variance", self._symbol("SD"), *["Correlation"] * correlated]
        return Table("Random effects" if self.result["groups"] else "Residual variance", header, rows, 2)

    def _noise(self) -> float:
        """An SD below this is zero but for rounding, and should not decide the decimals."""
        return max((row["std_dev"] or 0 for row in self.result["random"]), default=0) / 1000

    def _coding(self, coding: Result) -> Table:
        name, terms = coding["factor"], coding["terms"]
        levels = [self.labels.level(name, level) for level in coding["levels"]]
        if self.labelled:
            name, terms = self.labels.variable(name), [self.labels.contrast(coding, n) for n in range(len(terms))]
        rows = list(zip(levels, coding["matrix"], strict=True))
        if len(levels) <= (_MOST_LEVELS_IN_A_MATRIX // 2 if self.for_paper else _MOST_LEVELS_IN_A_MATRIX):
            cells = [
                [level, *(f"{one:+.3g}" if abs(one) > 1e-12 else "0" for one in weights)] for level, weights in rows
            ]
            return Table(f"Coding of {name}", ["Level", *terms], cells)
        cells = [
            [term, ", ".join(f"{level} {weights[column]:+.3g}" for level, weights in rows if weights[column])]
            for column, term in enumerate(terms)
        ]
        baseline = "".join([f"Reference: {level}." for level, weights in rows if not any(weights)][:1])
        return Table(f"Coding of {name}", ["Term", "Weights other than 0"], cells, 2, baseline)

    def _comparison(self) -> list[Table]:
        result, found, p = self.result, [], self._symbol("p")
        if test := result.get("comparison"):
            row = [decimals(test["chisq"]), str(test["df"]), p_value(test["p_value"], self.for_paper)]
            row += map(decimals, (test["delta_log_lik"], result["aic"], test["aic_against"]))
            heading = "Likelihood-ratio test" if test["nested"] else "Comparison of models that are not nested"
            header = ["Chi-squared", self._symbol("df"), p, "Log-likelihood gain", "AIC", "AIC of the other"]
            note = (
                f"Against {code(test['against'])}. Both models were fitted by ML to the same {result['n_obs']:,} rows."
            )
            found.append(Table(heading, header, [row], 0, note))
        if gain := result.get("held_out"):
            row = [number(gain["gain"], 3), number(gain["std_error"], 3), p_value(gain["p_value"], self.for_paper)]
            note = (
                f"{gain['folds']} folds of {gain['n_groups']:,} {gain['fold_by']}. The SE and the one-sided "
                f"permutation test take each {gain['fold_by']} as a unit."
            )
            found.append(
                Table("Held-out gain in log-likelihood", ["Nats per row", self._symbol("SE"), p], [row], 0, note)
            )
        return found

    def _bends(self) -> Table:
        rows: list[list[str] | str] = []
        for test in self.result.get("curve_tests") or []:
            name, p = (
                self._shown(test["column"], self.labels.column(test["column"])),
                p_value(test["p_value"], self.for_paper),
            )
            rows.append([name, test["curve"], decimals(test["chisq"]), str(test["df"]), p, decimals(test["delta_aic"])])
        header = ["Predictor", "Curve", "Chi-squared", self._symbol("df"), self._symbol("p"), "AIC gain"]
        note = "Each curve against a straight line, by ML. A curve that does not contain the line has only its AIC."
        return Table("Tests of linearity", header, rows, 2, note)

    def _means(self) -> list[Table]:
        result, found = self.result, []
        for request in dict.fromkeys(row["of"] for row in result.get("means", [])):
            means, pairs = ([row for row in result[name] if row["of"] == request] for name in ("means", "pairs"))
            within, of = ["Within"] * bool(means[0]["by"]), self._relabelled(request)
            levels, contrasts = (
                [([self._relabelled(row[name]) for name in (first, *["by"] * len(within))], row) for row in rows]
                for first, rows in (("level", means), ("contrast", pairs))
            )
            held = held_at(result, request)
            table = self._estimates(f"Marginal means of {of}", ["Level", *within], levels, f"Means{held}." * bool(held))
            if any(responses := [row["response"] for row in means]):
                places = self._places(responses, 3)
                rows = [[*cells, decimals(one, places)] for cells, one in zip(table.rows, responses, strict=True)]
                table = replace(table, header=[*table.header, "Back-transformed"], rows=rows)
            note = ""
            if pairs and (method := pairs[0]["adjust"]) != "none":
                # emmeans has no intervals for the methods that go step by step.
                of_intervals = "bonferroni" if method.lower() in ("holm", "fdr", "bh") else method
                note = f"Adjustment of p values: {method}; of intervals: {of_intervals}."
                if self.for_paper:
                    note = (
                        f"The {italic('p')} values are adjusted by {adjustment(method)}, and the intervals by "
                        f"{adjustment(of_intervals)}."
                    )
            found += [table, self._estimates(f"Pairwise contrasts of {of}", ["Contrast", *within], contrasts, note)]
        return found

    def _relabelled(self, text: str) -> str:
        """One of emmeans' labels, such as `freq = low` or `low - high`, with the user's names."""
        names = {"-": "−", "*": "×"} if self.for_paper else {}
        for coding in self.result["coding"] if self.labelled else []:
            factor, label = coding["factor"], self.labels.variable(coding["factor"])
            for level in coding["levels"]:
                shown = self.labels.level(factor, level)
                names |= {level: shown, f"{factor} = {level}": f"{label} = {shown}", f"{factor}{level}": shown}
            names.setdefault(factor, label)
        known = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        return re.sub(rf"(?<![^ (])({known})(?![^ ,)])", lambda found: names[found[1]], text) if names else text
