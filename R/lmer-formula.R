# Reading formulas and conditions. Both are R code, so they are parsed and checked before anything is evaluated.

formula_operators <- c("+", "-", "*", "/", ":", "^", "(", "%in%", "|", "||")
covariance_structures <- c("diag", "us", "cs", "ar1")
spline_functions <- c("ns", "bs")
factor_functions <- c("factor", "as.factor", "ordered", "as.ordered", "relevel", "interaction", "dummy")

# These look at a whole column, so their value in one row depends on which other rows are there.
summary_functions <- c("mean", "median", "sd", "min", "max", "quantile")
pooling_functions <- c("scale", "poly", spline_functions, "cut", summary_functions)

# None of these takes a function, or the name of one, as an argument.
listed_functions <- c(
  "I", "offset", "cbind", "c", "log", "log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sign", "sin", "cos",
  "asin", "tanh", "round", "floor", "ceiling", "pmin", "pmax", "qlogis", "plogis", "qnorm", "ifelse", "is.na",
  "as.numeric", "as.integer", "as.logical", "as.character", "nchar", "tolower", "grepl", "startsWith", "endsWith",
  factor_functions, pooling_functions
)
listed_operators <- c(setdiff(formula_operators, "||"), "<", ">", "<=", ">=", "==", "!=", "!", "&", "%%", "%/%")
listed_constants <- c("pi", "T", "F")

# Past these, R would work for hours or run out of memory. `argument` is a spline's df, a degree, or cut()'s breaks.
limits <- list(terms = 2000, power = 20, argument = 100, sequence = 1e6, fixed_columns = 2000, random_columns = 64)

function_name <- function(code) {
  if (!is.call(code)) return("")
  name <- if (is.name(code[[1]])) as.character(code[[1]]) else as_code(code[[1]])
  sub("^splines::(ns|bs)$", "\\1", name)
}

arguments <- function(code) if (is.call(code)) as.list(code)[-1] else list()

# Every call inside `code`, the innermost first.
calls_in <- function(code) {
  if (!is.call(code)) return(list())
  c(unlist(lapply(Filter(is.call, arguments(code)), calls_in), use.names = FALSE), list(code))
}

calls_to <- function(functions, codes) {
  Filter(function(code) function_name(code) %in% functions, unlist(lapply(codes, calls_in), use.names = FALSE))
}

names_in <- function(codes) {
  found <- lapply(codes, function(code) if (is.name(code)) as.character(code) else names_in(arguments(code)))
  setdiff(as.character(unlist(found)), "")
}

bare_names <- function(codes) names_in(Filter(is.name, codes))

parse_code <- function(text, what, example) {
  if (is.language(text)) {
    attributes(text) <- NULL
    return(text)
  }
  if (!is.character(text) || length(text) != 1 || is.na(text)) refuse(what, " must be text, such as ", example, ".")
  tryCatch(str2lang(gsub("[\r\n]+", " ", text)), error = function(error) {
    reason <- sub("^<text>:[0-9:]+ ", "", first_line(error))
    refuse(what, " `", text, "` is not valid R (", reason, "). Write it like this: ", example)
  })
}

admit <- function(code, what, also = character()) {
  for (inner in rev(calls_in(code))) {
    name <- function_name(inner)
    if (!name %in% c(listed_functions, listed_operators, also)) {
      refuse(
        what, " uses `", name, "`, which is not allowed, so nothing was run. Make a column that holds the values, ",
        "or use these functions: ", paste(sort(listed_functions), collapse = ", "), "; and these operators: ",
        paste(listed_operators, collapse = " ")
      )
    }
  }
  code
}

read_formula <- function(text, what = "The formula") {
  example <- "log(gaze) ~ surprisal + (1 | reader_id)"
  code <- parse_code(text, what, example)
  if (function_name(code) != "~" || length(code) != 3) {
    refuse(what, " `", as_code(code), "` needs an outcome, a ~ and predictors, like this: ", example)
  }
  admit(code[[2]], what)
  admit(code[[3]], what, also = c("||", covariance_structures))
  if ("." %in% names_in(list(code))) refuse(what, " has a `.`. Name each column instead.")
  for (wrapped in calls_to(covariance_structures, list(code))) {
    if (!is_random(wrapped)) {
      refuse(what, ": ", function_name(wrapped), "() must hold a random term, as in diag(x | g).")
    }
    if (!has_covariance_structures()) {
      refuse("`", as_code(wrapped), "` needs lme4 2.0-6 or later. In R, type: install.packages(\"lme4\")")
    }
  }
  if (any(vapply(summands(code[[3]]), function_name, "") %in% c("|", "||"))) {
    refuse(what, " has a random term without brackets. Write it like this: ", example)
  }
  if (count_terms(code[[3]]) > limits$terms) {
    refuse(what, " has over ", count(limits$terms, "term"), ", which is the limit. Ask for fewer interactions.")
  }
  code
}

# lme4 2.0-1 has diag() and the others too, but it can give one group's structure to another group.
has_covariance_structures <- function() utils::packageVersion("lme4") >= "2.0-6"

# At most how many terms R would expand a formula to. Expanding it to find out could take hours.
count_terms <- function(code) {
  name <- function_name(code)
  if (!name %in% c(formula_operators, covariance_structures)) return(as.numeric(is.language(code)))
  n <- vapply(arguments(code), count_terms, 0)
  if (name == "^" && !(is.numeric(code[[3]]) && code[[3]] %in% seq_len(limits$power))) {
    refuse(
      "In `", as_code(code), "`, the order of interactions must be from 1 to ", limits$power, ". For a power, use I()."
    )
  }
  switch(name,
    "*" = prod(n + 1) - 1,
    ":" = prod(n),
    "^" = sum(choose(n[1], seq_len(code[[3]]))),
    sum(n)
  )
}

as_conditions <- function(where) if (is.language(where)) list(where) else unname(as.list(where))

# R users' conditions, with the values of their own variables put in.
with_caller_values <- function(where, known, caller) {
  lapply(as_conditions(where), function(condition) {
    is_formula <- inherits(condition, "formula") && length(condition) == 2
    code <- if (is_formula) condition[[2]] else parse_code(condition, "The condition", "~ gaze >= 80")
    for (test in calls_to(c("==", "!=", "%in%"), list(code))) {
      if (!is.name(test[[2]]) || !identical(test[[2]], test[[3]])) next
      refuse("`", as_code(test), "` compares a column with itself. For your variable, write .env$", test[[2]], ".")
    }
    fill_in(code, known, if (is_formula) environment(condition) else caller, indexing = is_formula)
  })
}

# The same as text, for a function that Python carries out.
where_as_text <- function(where, known, caller) {
  if (length(where)) lapply(with_caller_values(where, known, caller), as_code)
}

# Only code that the user wrote as a formula may index their variables, since an index is run. Text may come from a
# file.
fill_in <- function(code, known, home, indexing, several = FALSE) {
  root <- code
  while (indexing && function_name(root) %in% c("$", "[", "[[")) root <- root[[2]]
  name <- if (is.name(root)) as.character(root) else ""
  if (!nzchar(name) || name %in% known) {
    if (!is.call(code)) return(code)
    is_set <- function_name(code) == "c" | function_name(code) == "%in%" & seq_along(arguments(code)) == 2
    return(as.call(c(code[[1]], Map(fill_in, arguments(code), list(known), list(home), indexing, is_set))))
  }
  if (name != ".env" && (!exists(name, home) || is.function(get(name, home)))) return(code)
  value <- eval(code, list(.env = as.list(mget(all.vars(code), home, ifnotfound = list(NULL), inherits = TRUE))), home)
  if (!is.atomic(value) || !length(value) || length(value) > 1 && !several) {
    refuse("`", as_code(code), "` is no column, and as your variable it must hold one value, or several after %in%.")
  }
  as.vector(value)
}

# mean(gaze) is unknown in R if any word was skipped, which nobody means.
skipping_missing <- function(code, data) {
  if (!is.call(code)) return(code)
  code <- as.call(c(code[[1]], lapply(arguments(code), skipping_missing, data)))
  is_summary <- function_name(code) %in% summary_functions && !"na.rm" %in% names(code)
  if (is_summary && anyNA(inputs_of(code, data))) code$na.rm <- TRUE
  code
}

read_condition <- function(text) {
  if (inherits(text, "formula") && length(text) == 2) text <- text[[2]]
  admit(parse_code(text, "The condition", "gaze >= 80 & cond != 'filler'"), "The condition")
}

summands <- function(code) {
  if (function_name(code) == "+") return(unlist(lapply(arguments(code), summands), use.names = FALSE))
  if (function_name(code) == "-" && length(code) == 3) return(c(summands(code[[2]]), call("-", code[[3]])))
  list(code)
}

add_up <- function(terms) {
  join <- function(left, right) if (function_name(right) == "-") call("-", left, right[[2]]) else call("+", left, right)
  if (length(terms)) Reduce(join, terms) else 1
}

# The `x | g` inside (x | g) or diag(x | g), or NULL.
bar_of <- function(code) {
  if (function_name(code) %in% c("|", "||")) return(code)
  if (function_name(code) %in% c("(", covariance_structures) && length(code) > 1) bar_of(code[[2]])
}

is_random <- function(code) !is.null(bar_of(code))

random_terms <- function(formula) Filter(is_random, summands(formula[[3]]))

has_random_terms <- function(formula) length(bars_in(formula)) > 0

with_random_terms <- function(formula, terms) {
  formula[[3]] <- add_up(c(Filter(Negate(is_random), summands(formula[[3]])), terms))
  formula
}

# The terms() of a formula's fixed effects.
fixed_layout <- function(formula, scope) stats::terms(eval(with_random_terms(formula, NULL)[-2], scope))

bars_in <- function(code) {
  if (is_random(code)) return(list(bar_of(code)))
  if (function_name(code) %in% c("~", formula_operators)) unlist(lapply(arguments(code), bars_in), use.names = FALSE)
}

# The expressions that become columns of the model frame: `log(x)` and `z` in `log(x) * z`.
variables_in <- function(code, random = TRUE) {
  if (is_random(code)) {
    if (!random) return(list())
    code <- bar_of(code)
  }
  if (function_name(code) %in% formula_operators) {
    return(unique(unlist(lapply(arguments(code), variables_in, random), use.names = FALSE)))
  }
  if (is.language(code)) list(code) else list()
}

# `a/b` groups by a, and by b within a.
groupings_in <- function(code) {
  if (function_name(code) == "(") return(groupings_in(code[[2]]))
  if (function_name(code) != "/") return(list(code))
  outer <- groupings_in(code[[2]])
  c(outer, call(":", code[[3]], outer[[length(outer)]]))
}

# The parts that the variables of one or two formulas play.
roles_in <- function(formulas) {
  gather <- function(items, pick) unique(unlist(lapply(items, pick), use.names = FALSE))
  bars <- gather(formulas, bars_in)
  roles <- list(
    outcome = formulas[[1]][[2]],
    bars = bars,
    predictors = unique(c(
      gather(formulas, function(formula) variables_in(formula[[3]], random = FALSE)),
      gather(bars, function(bar) variables_in(bar[[2]]))
    )),
    groups = gather(bars, function(bar) variables_in(bar[[3]]))
  )
  c(roles, list(variables = unique(c(list(roles$outcome), roles$predictors, roles$groups))))
}
