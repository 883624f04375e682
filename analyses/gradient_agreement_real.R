# The real cases of gradient_agreement.py: lme4's examples, and five published experiments on reading.

half <- function(condition) condition - 0.5

by_reml_and_ml <- function(name, formula, data) {
  list(new_case(name, formula, data, reml = TRUE), new_case(name, formula, data, reml = FALSE))
}

# A case for each of the named formulas. Linear ones are fitted by REML and by ML in turn.
cases_of <- function(study, formulas, data, family = "gaussian", link = NULL) {
  reml <- family == "gaussian" & seq_along(formulas) %% 2 == 1
  fit <- function(name, reml) new_case(paste(study, name, sep = "-"), formulas[[name]], data, family, link, reml)
  Map(fit, names(formulas), reml)
}

lme4_linear_cases <- function() {
  sleep <- lme4::sleepstudy
  c(
    by_reml_and_ml("sleepstudy-intercept", "Reaction ~ Days + (1 | Subject)", sleep),
    by_reml_and_ml("sleepstudy-slope", "Reaction ~ Days + (Days | Subject)", sleep),
    by_reml_and_ml("sleepstudy-double_bar", "Reaction ~ Days + (Days || Subject)", sleep),
    by_reml_and_ml("sleepstudy-diag", "Reaction ~ Days + diag(Days | Subject)", sleep),
    by_reml_and_ml("sleepstudy-offset", "Reaction ~ Days + offset(10 * Days) + (Days | Subject)", sleep),
    by_reml_and_ml("sleepstudy-quadratic", "Reaction ~ Days + I(Days^2) + (Days + I(Days^2) | Subject)", sleep),
    by_reml_and_ml("sleepstudy-hours", "Reaction ~ hours + (hours | Subject)", transform(sleep, hours = 24 * Days)),
    by_reml_and_ml("Penicillin", "diameter ~ 1 + (1 | plate) + (1 | sample)", lme4::Penicillin),
    by_reml_and_ml("Pastes", "strength ~ 1 + (1 | batch / cask)", lme4::Pastes),
    by_reml_and_ml("cake-split_plot", "angle ~ recipe * temperature + (1 | recipe:replicate)", lme4::cake),
    by_reml_and_ml("cake-slope", "angle ~ recipe + temp + (temp | replicate) + (1 | recipe:replicate)", lme4::cake),
    by_reml_and_ml("Dyestuff2", "Yield ~ 1 + (1 | Batch)", lme4::Dyestuff2)
  )
}

lme4_generalised_cases <- function() {
  herds <- transform(lme4::cbpp, row = factor(seq_along(herd)), time = as.numeric(period))
  herd_formulas <- c(
    herd = "cbind(incidence, size - incidence) ~ period + (1 | herd)",
    overdispersed = "cbind(incidence, size - incidence) ~ period + (1 | herd) + (1 | row)",
    slope = "cbind(incidence, size - incidence) ~ time + (time | herd)"
  )
  tick_formulas <- c(
    nested = "TICKS ~ YEAR + cHEIGHT + (1 | LOCATION / BROOD)",
    overdispersed = "TICKS ~ YEAR + HEIGHT + (1 | BROOD) + (1 | INDEX) + (1 | LOCATION)"
  )
  aggression <- c(crossed = "r2 ~ Anger + Gender + btype + situ + (1 | id) + (1 | item)")
  c(
    cases_of("cbpp", herd_formulas, herds, "binomial"),
    cases_of("cbpp", herd_formulas[1], herds, "binomial", "probit"),
    cases_of("cbpp", herd_formulas[1], herds, "binomial", "cloglog"),
    cases_of("cbpp", c(offset = "incidence ~ period + offset(log(size)) + (1 | herd)"), herds, "poisson"),
    cases_of("grouseticks", tick_formulas, lme4::grouseticks, "poisson"),
    cases_of("VerbAgg", aggression, lme4::VerbAgg, "binomial")
  )
}

# The usual models of a 2 x 2 whose columns are a, b, reader and item.
two_by_two <- function(outcome, chosen) {
  random <- c(
    maximal = "(a * b | reader) + (a * b | item)",
    main_effects = "(a + b | reader) + (a + b | item)",
    double_bar = "(a * b || reader) + (a * b || item)",
    one_slope = "(a | reader) + (a | item)",
    reader_slope = "(a | reader) + (1 | item)",
    intercepts = "(1 | reader) + (1 | item)"
  )
  setNames(paste(outcome, "~ a * b +", random[chosen]), chosen)
}

request_cases <- function(corpora) {
  read_measure <- function(measure, region) {
    data <- read.csv(file.path(corpora, "papers", "indirect-requests", paste0(measure, "s.csv")))
    data <- transform(data, reader = P.s, item = Item, a = half(Meaning == "Direct"), b = half(Imposition == "High"))
    cbind(data, y = data[[region]])
  }
  cases <- list()
  for (region in c("Probmanip", "statement", "response")) {
    for (measure in c("FP", "RP", "TT")) {
      # The authors leave the times in ms, and keep singular maximal models.
      formulas <- two_by_two("y", c(if (region == "statement") "maximal" else "main_effects", "double_bar"))
      study <- paste("requests", measure, region, sep = "-")
      cases <- c(cases, cases_of(study, formulas, read_measure(measure, region)))
    }
    formulas <- two_by_two("y", c(if (region == "statement") "one_slope" else "reader_slope", "intercepts"))
    cases <- c(cases, cases_of(paste0("requests-RO-", region), formulas, read_measure("RO", region), "binomial"))
  }
  c(cases, cases_of("requests-RI-Probmanip", two_by_two("y", "one_slope"), read_measure("RI", "Probmanip"), "binomial"))
}

accessibility_cases <- function(corpora) {
  data <- read.table(file.path(corpora, "papers", "accessibility", "allACTFiles.txt"), header = TRUE)
  data <- data[data$item %in% setdiff(1:39, 7), ]
  data$reader <- data$subjectnr
  data$a <- ifelse(startsWith(data$cond, "M_"), 1, -1)
  data$b <- ifelse(endsWith(data$cond, "_M"), 1, -1)
  data$regressed <- c(NA, 1, 0)[data$gbck + 1]
  cases <- list()
  for (region in 6:7) {
    rows <- data[data$code == region, ]
    study <- paste0("accessibility-", c("total", "bounded", "regressed", "fixations"), "-", region)
    total <- two_by_two("log(totfixdur)", c("maximal", "double_bar", "one_slope"))
    bounded <- two_by_two("log(tgdur - tgsacc)", c("intercepts", "main_effects", "reader_slope"))
    cases <- c(
      cases,
      cases_of(study[1], total, rows[rows$totfixdur > 0, ]),
      cases_of(study[2], bounded, rows[rows$tgdur > rows$tgsacc, ]),
      cases_of(study[3], two_by_two("regressed", "reader_slope"), rows, "binomial"),
      cases_of(study[4], two_by_two("totfixcnt", "reader_slope"), rows, "poisson")
    )
  }
  cases
}

preview_cases <- function(corpora) {
  data <- read.csv(file.path(corpora, "papers", "preview-2b", "data", "target.csv"))
  data <- transform(data, prev = factor(prev), percent = deg, deg = ifelse(deg == 0, 1, -1))
  times <- c(
    gaze = "log(GD) ~ prev * deg + (deg | sub) + (1 | item)",
    gaze_factor_slope = "log(GD) ~ prev * deg + (prev | sub) + (1 | item)",
    first_fixation = "log(FFD) ~ prev * deg + (deg | sub) + (deg | item)",
    single_fixation = "log(SFD) ~ prev * deg + (deg | sub) + (deg | item)",
    total_diag = "log(TVT) ~ prev * deg + diag(prev + deg | sub) + diag(deg | item)",
    gaze_uncentred = "GD ~ prev * percent + seq + (percent + seq | sub) + (1 | item)"
  )
  c(
    cases_of("preview", times, data),
    cases_of("preview", c(skipped = "skip_1st ~ prev * deg + (1 | sub)"), data, "binomial"),
    cases_of("preview", c(regression_in = "regIN ~ prev + deg + (deg | sub) + (1 | item)"), data, "binomial"),
    cases_of("preview", c(fixations = "nfixAll ~ prev + deg + (1 | sub) + (1 | item)"), data, "poisson")
  )
}

phonology_cases <- function(corpora) {
  data <- read.csv(file.path(corpora, "papers", "phonology-survival", "SCA.csv"), stringsAsFactors = TRUE)
  times <- c(
    first_fixation = "log(ffd) ~ wordtype + (wordtype | subject) + (wordtype | item)",
    single_fixation = "sfd ~ wordtype + (1 | subject) + (1 | item)",
    gaze = "gzd ~ wordtype + (wordtype | subject) + (1 | item)",
    go_past = "log(gpt) ~ wordtype + diag(wordtype | subject) + diag(wordtype | item)",
    total = "log(tvt) ~ wordtype * pred.raw + (pred.raw | subject) + (1 | item) + (1 | item:wordtype)"
  )
  fixated <- c(fixated = "skp ~ wordtype + (1 | subject) + (1 | item)")
  c(cases_of("phonology", times, data), cases_of("phonology", fixated, data, "binomial", "probit"))
}

devs2_cases <- function(corpora) {
  data <- read.csv2(file.path(corpora, "devs2-published", "dat.csv"), stringsAsFactors = TRUE)
  data <- transform(data, reader = sub, a = half(sound_type != "STD"), b = half(del != 0))
  times <- c(
    published = "log(N1) ~ sound_type * del + (del | sub) + (1 | item)",
    two_by_two("log(N1)", c("double_bar", "maximal", "one_slope")),
    velocity = "sacc_peak ~ a * b + sacc_ampl + (sacc_ampl | reader) + (1 | item)"
  )
  refixated <- two_by_two("refix_prob", "intercepts")
  c(cases_of("devs2", times, data), cases_of("devs2-refixated", refixated, data, "binomial"))
}

real_cases <- function(corpora) {
  studies <- list(request_cases, accessibility_cases, preview_cases, phonology_cases, devs2_cases)
  c(lme4_linear_cases(), lme4_generalised_cases(), do.call(c, lapply(studies, function(cases) cases(corpora))))
}
