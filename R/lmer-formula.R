# Reading formulas and taking them apart. A formula or a condition is R code, so it is parsed and checked before
# anything is evaluated. Here `code` is one parsed expression, and `codes` is a list of them.

formula_operators <- c("+", "-", "*", "/", ":", "^", "(", "%in%", "|", "||")
covariance_structures <- c("diag", "us", "cs", "ar1")
spline_functions <- c("ns", "bs")
factor_functions <- c("factor", "as.factor", "ordered", "as.ordered", "relevel", "interaction", "dummy")

# These look at a whole column, so their value in one row depends on which other rows are there.
summary_functions <- c("mean", "median", "sd", "min", "max", "quantile")
pooling_functions <- c("scale", "poly", spline_functions, "cut", summary_functions)

# All that the user's code may call. None of these takes a function, or the name of one, as an argument.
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

# Any code ----

# The name of the function or operator that is called, or "" if the code is no call.
function_name <- function(code) {
  if (!is.call(code)) return("")
  name <- if (is.name(code[[1]])) as.character(code[[1]]) else as_code(code[[1]])
  sub("^splines::(ns|bs)$", "\\1", name)
}

arguments <- function(code) if (is.call(code)) as.list(code)[-1] else list()

# A call to the same function, with other arguments.
with_arguments <- function(code, new) as.call(c(code[[1]], new))

# The lists that `f` gives for each item, joined into one. NULL if there are no items.
gather <- function(items, f, ...) unlist(lapply(items, f, ...), use.names = FALSE)

# Every call inside `code`, the innermost first.
calls_in <- function(code) {
  if (!is.call(code)) return(list())
  c(gather(Filter(is.call, arguments(code)), calls_in), list(code))
}

# Every call to one of the `functions`, the innermost first.
calls_to <- function(functions, codes) {
  Filter(function(code) function_name(code) %in% functions, gather(codes, calls_in))
}

# The names of the columns or variables that the codes use, each once.
names_in <- function(codes) {
  found <- gather(codes, function(code) if (is.name(code)) as.character(code) else names_in(arguments(code)))
  setdiff(as.character(found), "")
}

# The names that stand by themselves: x, but not log(z).
bare_names <- function(codes) names_in(Filter(is.name, codes))

# The code in a text. `what` and `example` are for the message, if there is none.
parse_code <- function(text, what, example) {
  if (is.language(text)) {
    attributes(text) <- NULL
    return(text)
  }
  if (!is.character(text) || length(text) != 1 || is.na(text)) {
    refuse(what, " must be text, such as ", example, ".")
  }
  tryCatch(str2lang(gsub("[\r\n]+", " ", text)), error = function(error) {
    reason <- sub("^<text>:[0-9:]+ ", "", first_line(error))
    refuse(what, " `", text, "` is not valid R (", reason, "). Write it like this: ", example)
  })
}

# Refuses code that calls anything but the listed functions and operators, and those that are `also` allowed.
check_functions <- function(code, what, also = character()) {
  outermost_first <- vapply(rev(calls_in(code)), function_name, "")
  forbidden <- setdiff(outermost_first, c(listed_functions, listed_operators, also))
  if (length(forbidden)) {
    refuse(
      what, " uses `", forbidden[1], "`, which is not allowed, so nothing was run. Make a column that holds the ",
      "values, or use these functions: ", paste(sort(listed_functions), collapse = ", "), "; and these operators: ",
      paste(listed_operators, collapse = " ")
    )
  }
}

# The code with na.rm = TRUE where a summary needs it. R's mean(gaze) is NA if any word was skipped, which nobody means.
skipping_missing <- function(code, data) {
  if (!is.call(code)) return(code)
  code <- with_arguments(code, lapply(arguments(code), skipping_missing, data))
  is_summary <- function_name(code) %in% summary_functions
  if (is_summary && !"na.rm" %in% names(code) && anyNA(inputs_of(code, data))) {
    code$na.rm <- TRUE
  }
  code
}

# Reading a formula ----

# A formula as checked code.
read_formula <- function(text, what = "The formula", dot_is_column = FALSE) {
  example <- "log(gaze) ~ surprisal + (1 | reader_id)"
  code <- parse_code(text, what, example)
  if (function_name(code) != "~" || length(code) != 3) {
    refuse(what, " `", as_code(code), "` needs an outcome, a ~ and predictors, like this: ", example)
  }
  check_functions(code[[2]], what)
  check_functions(code[[3]], what, also = c("||", covariance_structures, smooth_functions))
  code <- read_smooths(code, what)
  if (!dot_is_column && "." %in% names_in(list(code))) {
    refuse(what, " has a `.`. Name each column instead.")
  }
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
  if (!is.language(code)) return(0)
  operator <- function_name(code)
  if (!operator %in% c(formula_operators, covariance_structures)) return(1)
  n <- vapply(arguments(code), count_terms, 0)
  switch(operator,
    "*" = prod(n + 1) - 1,
    ":" = prod(n),
    "^" = sum(choose(n[1], seq_len(order_of_interactions(code)))),
    sum(n)
  )
}

# The 2 in (a + b + c)^2.
order_of_interactions <- function(code) {
  power <- code[[3]]
  if (!is.numeric(power) || !power %in% seq_len(limits$power)) {
    refuse(
      "In `", as_code(code), "`, the order of interactions must be from 1 to ", limits$power, ". For a power, use I()."
    )
  }
  power
}

# The parts of a formula ----

# A list of a, b and -c for a + b - c.
summands <- function(code) {
  if (function_name(code) == "+") return(gather(arguments(code), summands))
  if (function_name(code) == "-" && length(code) == 3) return(c(summands(code[[2]]), call("-", code[[3]])))
  list(code)
}

# The reverse of summands(). No terms add up to 1, the intercept.
add_up <- function(terms) {
  if (!length(terms)) return(1)
  join <- function(left, right) {
    if (function_name(right) == "-") call("-", left, right[[2]]) else call("+", left, right)
  }
  Reduce(join, terms)
}

# The `x | g` inside (x | g) or diag(x | g), or NULL. As in lme4, that is called a bar.
bar_of <- function(code) {
  if (function_name(code) %in% c("|", "||")) return(code)
  if (function_name(code) %in% c("(", covariance_structures) && length(code) > 1) return(bar_of(code[[2]]))
  NULL
}

is_random <- function(code) !is.null(bar_of(code))

# Every bar in a formula, or in a part of one.
bars_in <- function(code) {
  if (is_random(code)) return(list(bar_of(code)))
  if (function_name(code) %in% c("~", formula_operators)) return(gather(arguments(code), bars_in))
  NULL
}

random_terms <- function(formula) Filter(is_random, summands(formula[[3]]))

has_random_terms <- function(formula) length(bars_in(formula)) > 0

# The formula with these random terms in place of its own.
with_random_terms <- function(formula, terms) {
  fixed_terms <- Filter(Negate(is_random), summands(formula[[3]]))
  formula[[3]] <- add_up(c(fixed_terms, terms))
  formula
}

# ~ x for y ~ x + s(z) + (1 | g).
fixed_side <- function(formula) {
  is_plain <- function(term) !is_random(term) && !is_smooth(term)
  call("~", add_up(Filter(is_plain, summands(formula[[3]]))))
}

# The interaction of some columns, such as a:b.
term_code <- function(columns) Reduce(function(left, right) call(":", left, right), lapply(columns, as.name))

# The terms() of a formula's fixed effects.
fixed_layout <- function(formula, scope) stats::terms(eval(fixed_side(formula), scope))

# The expressions that become columns of the model frame: `log(x)` and `z` in `log(x) * z`.
variables_in <- function(code, random = TRUE) {
  if (is_random(code)) {
    if (!random) return(list())
    code <- bar_of(code)
  }
  if (is_smooth(code)) {
    return(if (random || !is_random_smooth(code)) smooth_predictors(code) else list())
  }
  if (function_name(code) %in% formula_operators) {
    return(unique(gather(arguments(code), variables_in, random)))
  }
  if (is.language(code)) list(code) else list()
}

fixed_variables <- function(formula) variables_in(formula[[3]], random = FALSE)

# The groupings that the right side of a bar stands for: `a/b` groups by a, and by b within a.
groupings_in <- function(code) {
  if (function_name(code) == "(") return(groupings_in(code[[2]]))
  if (function_name(code) != "/") return(list(code))
  outer <- groupings_in(code[[2]])
  c(outer, call(":", code[[3]], outer[[length(outer)]]))
}

# The parts of some formulas that share an outcome: that `outcome`, their `bars`, their `predictors` (fixed or random),
# their `groups`, and all of their `variables`, among which is any column of `weights`.
roles_in <- function(formulas, weights = NULL) {
  outcome <- formulas[[1]][[2]]
  bars <- unique(gather(formulas, bars_in))
  slopes <- gather(bars, function(bar) variables_in(bar[[2]]))
  in_smooths <- gather(gather(formulas, smooth_terms), smooth_predictors)
  predictors <- unique(c(gather(formulas, fixed_variables), slopes, in_smooths))
  groups <- unique(c(gather(bars, function(bar) variables_in(bar[[3]])), gather(formulas, smooth_groups)))
  list(
    outcome = outcome,
    bars = bars,
    predictors = predictors,
    groups = groups,
    variables = unique(c(list(outcome), predictors, groups, lapply(weights, as.name)))
  )
}
