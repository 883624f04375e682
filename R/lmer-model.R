# The one path from a model to its results. et_lmer(), `eyetools lmer`, compare, power's pilot and every model of an
# experiment take it:
#   1. The settings are checked, and become a plan (lmer-plan.R).
#   2. The columns get names that are safe in R code (lmer-names.R).
#   3. The table is prepared, as `work` (lmer-rows.R, or lmer-factorial.R for an experiment).
#   4. An engine fits the formula (lmer-fit.R, engines.R).
#   5. The fit becomes plain tables (lmer-results.R).
# Given a data frame, none of this needs Python.

# Gives the `result`, and the `model` under its stand-in names, with what a standalone script needs. It prints nothing.
# `rows` are the numbers of the rows fitted, and `per_row` their folds and held-out gains, if they have any.
# `settings` are et_lmer()'s options, and `known` the table's columns, of which `data` may hold only some.
run_model <- function(settings, data, label, known, record) {
  plan <- make_plan(settings, known, label)
  require_engine(plan)
  table <- planned_table(plan, data)
  stand_ins <- stand_ins_for(plan, table)
  names(table) <- rename(names(table), stand_ins)
  with_context("stand_ins", stand_ins, {
    remarks <- collect_remarks(run <- with_progress(analyse(rename_in_plan(plan, stand_ins), table, record)))
    run$result <- c(in_real_names(run$result), remarks, plan[c("labels", "reason")])
  })
  planned_terms <- hypothesis_terms(plan$hypotheses)
  run$result <- in_hypothesis_names(run$result, planned_terms)
  if (length(plan$compute)) {
    run$result$computed <- computed_for_report(plan)
  }
  run$result$versions <- r_versions(packages_for(plan))
  read <- setdiff(plan$columns, plan$made)
  c(run, list(
    sources = plan$sources[read], stand_ins = stand_ins, data = table[rename(read, stand_ins)],
    planned_terms = planned_terms
  ))
}

# The model as its user gets it: under the real names, and with all else from run_model() in its attribute "eyetools".
fit_model <- function(settings, data, label = "The table", known = names(data), record = record_of(data)) {
  in_utf8({
    run <- run_model(settings, data, label, known, record)
    with_context("stand_ins", run$stand_ins, {
      model <- with_real_names(run$model)
      run$computed <- lapply(run$computed, rename_in_computation, real_names())
    })
    run$model <- NULL
    attr(model, "eyetools") <- c(run, list(record = record, contrasts = unname(getOption("contrasts"))))
    model
  })
}

analyse <- function(plan, data, record) {
  is_factorial <- !is.null(plan$factorial)
  if (is_factorial) {
    plan <- with_factorial_method(plan)
    work <- prepare_factorial(plan, data)
  } else {
    if (!nrow(data)) {
      refuse(plan$label, " has no rows.")
    }
    work <- new_work(data)
    plan$missing <- compute_columns(plan$compute, plan$missing, work)
    plan <- rewrite_plan(plan, function(code) skipping_missing(code, table_of(work)))
    prepare_and_check(plan, work, record)
  }

  fit <- fit_planned(plan, work)
  if (is_factorial) explain_factorial_fit(fit) else explain_fit(fit, plan, work)

  calls <- list(model = fit$call)
  comparison <- NULL
  if (!is.null(plan$against)) {
    comparison <- compare_fits(fit, plan, work)
    calls$smaller <- comparison$call
  }
  result <- c(
    work$counts, plan[c("between_readers", "between_items")], describe_fit(fit, plan, work), comparison$result,
    predictions(fit, plan, work)
  )
  if (is_factorial) {
    result <- with_factorial_results(result, fit, plan, work)
  }
  list(
    model = fit$model, result = withhold(result, fit), steps = work$steps, computed = work$computed, calls = calls,
    rows = match(attr(used_rows(work), "row.names"), attr(data, "row.names")), per_row = comparison$per_row
  )
}

# For a formula of the user's, about whose table nothing is known yet.
prepare_and_check <- function(plan, work, record) {
  prepare(plan, work)
  check_design(plan, work)
  check_features(plan, work, record)
  check_predictions(plan, work)
  if (plan$any_smooth) make_group_columns(plan, work)
  check_idle_options(plan, work)
}

# Without smooths, the checks of a formula use lme4 too, whatever engine fits it.
packages_for <- function(plan) {
  if (plan$any_smooth) return(c("mgcv", if (length(plan$means)) "emmeans"))
  packages <- union(c("lme4", "lmerTest"), setdiff(engine_for(plan$formula, plan)$package, "stats"))
  if (length(plan$means) || length(plan$curve)) c(packages, "emmeans") else packages
}

require_engine <- function(plan) {
  # lmerTest is slow to load, and makes each collection of garbage slower. So it waits until the tests need it.
  can_wait <- if (nzchar(system.file(package = "lmerTest"))) "lmerTest"
  require_packages(setdiff(packages_for(plan), can_wait))
  engine <- engine_for(plan$formula, plan)
  if (!is.null(engine$least_version) && utils::packageVersion(engine$package) < engine$least_version) {
    refuse(
      "This model needs ", engine$package, " ", engine$least_version, " or later. In R, type: install.packages(",
      as_code(engine$package), ")"
    )
  }
}

require_packages <- function(packages) {
  absent <- Filter(function(name) !overhear(requireNamespace(name, quietly = TRUE))$value, packages)
  if (length(absent)) {
    refuse("R lacks ", listing(absent), ". In R, type: install.packages(", as_code(absent), ")")
  }
}

# R and emmeans are cited by the year of their version.
r_versions <- function(packages) {
  versions <- sapply(packages, utils::packageDescription, fields = "Version", simplify = FALSE)
  versions <- c(list(R = format(getRversion())), versions, R_year = R.version$year)
  if ("emmeans" %in% packages) {
    versions$emmeans_year <- format(utils::packageDate("emmeans"), "%Y")
  }
  versions
}

# Outside a UTF-8 locale, R turns an accented name into <U+00E9>.
in_utf8 <- function(work) {
  if (!l10n_info()[["UTF-8"]]) {
    before <- Sys.getlocale("LC_CTYPE")
    on.exit(Sys.setlocale("LC_CTYPE", before))
    for (locale in c("C.UTF-8", "en_US.UTF-8", ".UTF-8")) {
      if (nzchar(suppressWarnings(Sys.setlocale("LC_CTYPE", locale)))) break
    }
  }
  work
}
