# The simulated cases of gradient_agreement.py: random structures, each under several hardships.

# The columns are those of simulated_design().
structures <- c(
  intercept = "a + x + (1 | reader)",
  crossed = "a * b + x + (1 | reader) + (1 | item)",
  nested = "a + x + (1 | lab / reader)",
  three_groups = "a + x + (1 | reader) + (1 | item) + (1 | word)",
  slope = "a + x + (x | reader)",
  crossed_slopes = "a + x + (a | reader) + (a | item)",
  double_bar = "a + x + (a + x || reader) + (1 | item)",
  diag = "f + x + diag(f | reader) + diag(x | item)",
  factor_slope = "f + x + (f | reader) + (1 | item)",
  offset = "a + x + offset(log(exposure)) + (a | reader) + (1 | item)",
  nested_slopes = "a + x + (a | lab / reader) + (1 | item)",
  three_groups_slopes = "a + x + (a | reader) + (a | item) + (x | word)",
  two_slopes = "a + x + (a + x | reader) + (x | item)",
  slope_alone = "a + x + (0 + x | reader) + (1 | item)",
  factor_cells = "f + x + (0 + f | reader) + (0 + f | item)",
  maximal_double_bar = "a * b + (a * b || reader) + (a * b || item)",
  maximal = "a * b + (a * b | reader) + (a * b | item)"
)

hardships <- c(
  "plain", "zero_variances", "few_levels", "unbalanced", "scaled_predictors", "uncentred_predictors",
  "perfect_correlations", "large_outcome", "small_outcome", "little_noise"
)

# A family and a link. `counts` is a binomial outcome of several trials.
generalised_outcomes <- c(
  "binomial logit", "poisson log", "counts logit", "binomial probit", "binomial logit", "poisson log",
  "binomial cloglog"
)

# a and b are a 2 x 2 and f has three levels, all within readers and items. x is a covariate.
simulated_design <- function(hardship) {
  few <- hardship == "few_levels"
  data <- expand.grid(reader = seq_len(if (few) 6 else 24), item = seq_len(if (few) 5 else 16))
  if (few) {
    # lme4 refuses a term with as many effects as there are rows.
    data <- data[rep(seq_len(nrow(data)), 4), ]
  }
  n <- nrow(data)
  turn <- data$reader + data$item + if (few) rep(0:3, each = n / 4) else 0
  data$a <- turn %% 2 - 0.5
  data$b <- turn %/% 2 %% 2 - 0.5
  data$f <- factor(c("first", "second", "third")[turn %% 3 + 1])
  data$x <- rnorm(n)
  data$exposure <- runif(n, 0.5, 2)
  data$lab <- data$reader %% (if (few) 3 else 6)
  data$word <- sample(if (few) 4 else 20, n, replace = TRUE)
  if (hardship == "unbalanced") {
    # Some readers and items keep only a row or two, and one condition loses more than the other.
    chance <- runif(24, 0.1, 1)[data$reader] * runif(16, 0.2, 1)[data$item] * ifelse(data$a > 0, 1, 0.5)
    data <- data[sort(sample(n, 0.55 * n, prob = chance^2)), ]
  }
  groups <- c("reader", "item", "lab", "word")
  data[groups] <- lapply(data[groups], factor)
  data
}

# What one random term adds to each row.
simulated_term <- function(bar, data, hardship) {
  x <- model.matrix(as.formula(call("~", bar[[2]])), data)
  group <- droplevels(eval(bar[[3]], data))
  width <- ncol(x)
  sds <- c(runif(1, 0.4, 0.9), runif(width - 1, 0.2, 0.6))
  if (hardship == "zero_variances") {
    sds <- sds * rbinom(width, 1, 0.4)
  }
  common <- if (hardship == "perfect_correlations") 1 else runif(1, 0, 0.6)
  shared <- outer(rnorm(nlevels(group)), sample(c(-1, 1), width, replace = TRUE))
  effects <- sqrt(common) * shared + sqrt(1 - common) * rnorm(length(shared))
  drop((x * effects[group, , drop = FALSE]) %*% sds)
}

with_outcome <- function(data, predictor, outcome, link, hardship) {
  n <- nrow(data)
  mean <- make.link(link)$linkinv(predictor)
  if (outcome == "counts") {
    trials <- sample(3:12, n, replace = TRUE)
    data$y <- rbinom(n, trials, mean)
    data$misses <- trials - data$y
    return(data)
  }
  data$y <- switch(outcome,
    gaussian = rnorm(n, mean, if (hardship == "little_noise") 0.02 else 1),
    binomial = rbinom(n, 1, mean),
    poisson = rpois(n, mean)
  )
  data
}

in_other_units <- function(data, hardship) {
  switch(hardship,
    scaled_predictors = transform(data, x = x * 500, a = a / 100),
    uncentred_predictors = transform(data, x = x + 20, a = a + 0.5, b = b + 1.5),
    large_outcome = transform(data, y = y * 1e4 + 1e7),
    small_outcome = transform(data, y = y * 1e-4),
    data
  )
}

simulated_case <- function(structure, hardship, outcome, seed, reml = FALSE) {
  set.seed(seed)
  link <- sub(".* ", "", outcome)
  outcome <- sub(" .*", "", outcome)
  terms <- structures[[structure]]
  data <- simulated_design(hardship)
  bars <- reformulas::findbars(reformulate(gsub("diag", "", terms, fixed = TRUE)))
  predictor <- Reduce(`+`, lapply(bars, simulated_term, data, hardship))
  predictor <- predictor + with(data, 0.3 * a + 0.2 * a * b + 0.2 * x + 0.2 * (f == "third"))
  predictor <- predictor + switch(outcome, poisson = 0.5, gaussian = 2, -0.5)
  if (grepl("offset", terms, fixed = TRUE)) {
    predictor <- predictor + log(data$exposure)
  }
  data <- in_other_units(with_outcome(data, predictor, outcome, link, hardship), hardship)
  new_case(
    paste("simulated", structure, hardship, sep = "-"),
    paste(if (outcome == "counts") "cbind(y, misses)" else "y", "~", terms),
    data, sub("counts", "binomial", outcome), link, reml, origin = "simulated"
  )
}

simulated_cases <- function() {
  linear <- expand.grid(structure = names(structures), hardship = hardships, stringsAsFactors = FALSE)
  # The number of structures is odd, so each is fitted by REML under every other hardship.
  rows <- seq_len(nrow(linear))
  cases <- Map(simulated_case, linear$structure, linear$hardship, "gaussian identity", rows, reml = rows %% 2 == 1)

  # glmer is slow, so it gets the smaller structures, and only a few of the largest.
  generalised <- rbind(
    expand.grid(structure = names(structures)[1:10], hardship = hardships[1:6], stringsAsFactors = FALSE),
    data.frame(structure = c("maximal", "maximal", "maximal_double_bar"), hardship = c("plain", "few_levels", "plain")),
    data.frame(structure = c("slope", "crossed_slopes", "two_slopes"), hardship = "perfect_correlations")
  )
  outcomes <- rep_len(generalised_outcomes, nrow(generalised))
  c(cases, Map(simulated_case, generalised$structure, generalised$hardship, outcomes, 1000 + seq_along(outcomes)))
}
