# The engines: the R functions that fit a model, and how to read what each returns. `engines`, at the end of this file,
# is the table of them. The other files reach an engine only through that table.

# lme4 ----

lme4_control <- function(control_function, optimizer) {
  # Since 2.0, lme4 skips its convergence checks on large tables unless it is told not to.
  checks <- list(calc.derivs = TRUE, check.conv.nobsmax = Inf, check.conv.nparmax = Inf)
  settings <- c(optimizer = optimizer, checks[names(checks) %in% names(formals(lme4::lmerControl))])
  if (isTRUE(optimizer %in% c("bobyqa", "Nelder_Mead"))) {
    settings$optCtrl <- quote(list(maxfun = 1e5))
  }
  as.call(c(control_function, settings))
}

lmer_call <- function(shared, method, optimizer) {
  # lmerTest's degrees of freedom take longer than the fit, so they are worked out only where they will be shown.
  fitter <- if (method$tests) quote(lmerTest::lmer) else quote(lme4::lmer)
  as.call(c(fitter, shared, REML = method$reml, control = lme4_control(quote(lme4::lmerControl), optimizer)))
}

glmer_call <- function(shared, method, optimizer) {
  as.call(c(quote(lme4::glmer), shared, control = lme4_control(quote(lme4::glmerControl), optimizer)))
}

judge_lme4 <- function(fit, ...) {
  checks <- fit$model@optinfo$conv
  warned <- any(grepl("fail(ed|ure) to converge|unable to evaluate", fit$said))
  fit$converged <- all(checks$opt == 0) && all(checks$lme4$code >= 0) && !warned
  fit$singular <- lme4::isSingular(fit$model)
  fit$optimizer <- fit$model@optinfo$optimizer
  if (has_false_precision(fit$model)) {
    fit$model@optinfo$derivs <- NULL
    fit$said <- c(fit$said, "lme4's Hessian gave impossible standard errors. These take the variances as known.")
  }
  fit
}

# glmer takes its standard errors from finite differences, which on a flat or rough likelihood can make them twenty
# times too small. Without `derivs` it gives those that take the variances as known, and true ones are not much smaller.
has_false_precision <- function(model) {
  if (!lme4::isGLMM(model) || is.null(model@optinfo$derivs) || !length(lme4::fixef(model))) {
    return(FALSE)
  }
  variances <- function(hessian) Matrix::diag(overhear(stats::vcov(model, use.hessian = hessian))$value)
  ratios <- tryCatch(variances(TRUE) / variances(FALSE), error = function(error) 0)
  isTRUE(any(ratios < 0.5))
}

# glmmTMB ----

# The outcome's SD on the scale of the link.
spread_on_link <- function(outcome, family) abs(stats::sd(outcome) / family$mu.eta(family$linkfun(mean(outcome))))

# glmmTMB's own starting values and step sizes suit only a log link, so they are set from the outcome's size.
with_tmb_start <- function(call, scope) {
  setup <- eval(as.call(c(as.list(call), doFit = FALSE)), scope)
  data <- setup$data.tmb
  family <- eval(call$family)
  unit <- spread_on_link(data$yobs, family)
  # A block's parameters are the logs of its SDs, and then its correlations.
  theta <- lapply(setup$condReStruc, function(block) {
    n_sd <- if (names(block$blockCode) == "ar1") 1 else block$blockSize
    ifelse(seq_len(block$blockNumTheta) <= n_sd, log(unit / 4), 0)
  })
  spread <- stats::sd(data$yobs)
  dispersion <- if (family$family == "Gamma") 2 * log(mean(data$yobs) / spread) else log(spread)
  start <- list(
    beta = unname(qr.coef(qr(data$X), family$linkfun(mean(data$yobs)) - data$offset)),
    betadisp = dispersion - mean(data$dispoffset),
    theta = as.numeric(unlist(theta))
  )
  call$start <- lapply(start, signif, digits = 6)
  steps <- unname(signif(c(sqrt(colMeans(data$X^2)) / unit, rep(1, 1 + length(start$theta))), 3))
  call$control <- bquote(glmmTMB::glmmTMBControl(optArgs = list(scale = .(steps))))
  call
}

judge_tmb <- function(fit, ...) {
  model <- fit$model
  fit$optimizer <- "nlminb"
  fit$log_lik <- -model$fit$objective
  fit$converged <- model$fit$convergence == 0 && isTRUE(model$sdr$pdHess)
  least_variances <- vapply(random_blocks(model), function(block) min(eigen(block$covariance)$values), 0)
  fit$singular <- any(least_variances < (zero_sd * sd_unit(model))^2)
  # The optimizer steps outside the family's range on its way, which does no harm.
  fit$said <- setdiff(fit$said, "NA/NaN function evaluation")
  # These would not suit another formula in update().
  fit$model$call[c("start", "control")] <- NULL
  fit
}

# glmmTMB fits the logs of SDs, and stops well short of 0. So "zero" is 30 times as large here as it is for lme4.
tmb_sd_unit <- function(model) {
  30 * spread_on_link(stats::model.response(stats::model.frame(model)), stats::family(model))
}

# lm and glm ----

judge_plain <- function(fit, ...) {
  fit$optimizer <- NA_character_
  fit$converged <- is.null(fit$model$converged) || fit$model$converged
  fit
}

# The table ----

# An engine is a list of these. The first engine that `suits` a model fits it.
#
# class              That of its models.
# package            The package that it needs, and its `least_version` if DESCRIPTION does not give that.
# suits              Whether it fits a formula by this method (see fitting_method()).
# call               The call that fits it, given the arguments that all engines share.
# with_start         That call with starting values, which are worked out anew for each table.
# search             Its own way to fit that call, which comes before its optimizers: see gradient_fit().
# judge              A fit with its `converged` and `singular` filled in, given the scope of its table.
# optimizers         Those to try, the default first.
# estimates          The fixed effects, with NA for a column that the others determine.
# design             The fixed effects' model matrix.
# terms              The terms() of that matrix.
# fixed_part         The linear predictor without the random effects, in some `rows` of the `whole` table.
# residual_variance  That of a linear model, for a row of weight 1.
# coefficient_table  The matrix of coef(summary(model)).
# covariance         The covariance matrix of the fixed effects.
# random_blocks      Its random terms: see random_blocks().
# group_sizes        The number of levels of each group.
# random_layout      lme4's `cnms` and `flist`. An engine that has no such layout lacks this and the next two.
# random_covariances A covariance matrix for each random term.
# sd_unit            What a random effect's SD is compared with, to call it zero.
new_engine <- function(...) {
  defaults <- list(
    package = "stats",
    with_start = function(call, scope) call,
    search = function(call, scope, start) NULL,
    judge = judge_plain,
    estimates = function(model) stats::coef(model),
    design = function(model) stats::model.matrix(model),
    terms = function(model) stats::terms(model),
    fixed_part = function(model, whole, rows) {
      drop(whole$x[rows, , drop = FALSE] %*% fixed_estimates(model)) + whole$offset[rows]
    },
    residual_variance = function(model) mean(stats::weighted.residuals(model)^2),
    random_blocks = function(model) lme4_blocks(model),
    group_sizes = function(model) lme4_group_sizes(model),
    coefficient_table = function(model) stats::coef(summary(model)),
    covariance = function(model) stats::vcov(model)
  )
  utils::modifyList(defaults, list(...))
}

lme4_engine <- function(...) {
  new_engine(
    package = "lme4",
    search = function(call, scope, start) gradient_fit(call, scope, start),
    judge = judge_lme4,
    estimates = function(model) lme4::fixef(model, add.dropped = TRUE),
    design = function(model) lme4::getME(model, "X"),
    residual_variance = function(model) stats::sigma(model)^2,
    random_layout = function(model) lme4::getME(model, c("cnms", "flist")),
    random_covariances = function(model) lme4::VarCorr(model),
    sd_unit = function(model) stats::sigma(model),
    ...
  )
}

# Its parts are in smooth-model.R.
mgcv_engine <- function(...) {
  new_engine(
    package = "mgcv",
    judge = function(fit, scope) judge_mgcv(fit, scope),
    estimates = function(model) mgcv_estimates(model),
    design = function(model) mgcv_design(model),
    terms = function(model) model$pterms,
    fixed_part = function(model, whole, rows) mgcv_fixed_part(model, whole$rows[rows, , drop = FALSE]),
    residual_variance = function(model) model$sig2,
    random_blocks = function(model) mgcv_blocks(model),
    group_sizes = function(model) mgcv_group_sizes(model),
    coefficient_table = function(model) mgcv_coefficient_table(model),
    covariance = function(model) mgcv_covariance(model),
    ...
  )
}

engines <- list(
  # Where a model with smooths is compared with one without, mgcv fits both, so that their likelihoods are alike.
  bam = mgcv_engine(
    class = "bam",
    suits = function(method, formula) method$is_large && has_smooths(mgcv_formula(formula)),
    call = function(shared, ...) bam_call(shared)
  ),
  gam = mgcv_engine(
    class = "gam",
    suits = function(method, formula) method$any_smooth,
    call = function(shared, method, ...) gam_call(shared, method)
  ),
  # lme4 misjudges the variances of a generalised model that has a dispersion. Where one such model is compared with
  # another that has no random term, glmmTMB fits both, so that their likelihoods are alike.
  # It gives each value for three submodels, of which only `cond` is used here.
  glmmTMB = new_engine(
    class = "glmmTMB",
    package = "glmmTMB",
    # Earlier versions can put the fixed effects in another order than R's other model functions do.
    least_version = "1.1.11",
    suits = function(method, formula) method$any_mixed && !method$linear && method$family %in% c("gaussian", "Gamma"),
    call = function(shared, method, ...) as.call(c(quote(glmmTMB::glmmTMB), with_tmb_weights(shared, method$family))),
    with_start = with_tmb_start,
    judge = judge_tmb,
    estimates = function(model) lme4::fixef(model, add.dropped = TRUE)$cond,
    design = function(model) lme4::getME(model, "X"),
    coefficient_table = function(model) stats::coef(summary(model))$cond,
    covariance = function(model) stats::vcov(model)$cond,
    random_layout = function(model) model$modelInfo$reTrms$cond,
    random_covariances = function(model) lme4::VarCorr(model)$cond,
    sd_unit = tmb_sd_unit
  ),
  lmer = lme4_engine(
    class = "lmerMod",
    suits = function(method, formula) has_random_terms(formula) && method$linear,
    call = lmer_call,
    optimizers = c("nloptwrap", "bobyqa", "Nelder_Mead", "nlminbwrap")
  ),
  glmer = lme4_engine(
    class = "glmerMod",
    suits = function(method, formula) has_random_terms(formula),
    call = glmer_call,
    optimizers = c("Nelder_Mead", "nloptwrap", "bobyqa", "nlminbwrap")
  ),
  glm = new_engine(
    class = "glm",
    suits = function(method, formula) !method$linear,
    call = function(shared, ...) as.call(c(quote(glm), shared))
  ),
  lm = new_engine(
    class = "lm",
    suits = function(method, formula) TRUE,
    call = function(shared, ...) as.call(c(quote(lm), shared))
  )
)

engine_for <- function(formula, method) Find(function(engine) engine$suits(method, formula), engines)

# An engine has the name of the function that its call begins with.
engine_name <- function(call) sub(".*::", "", as_code(call[[1]]))

# NULL for anything that is no model.
engine_of <- function(model) Find(function(engine) inherits(model, engine$class), engines)

is_model <- function(x) !is.null(engine_of(x))

is_mixed <- function(model) !is.null(engine_of(model)$random_layout)

all_estimates <- function(model) engine_of(model)$estimates(model)

fixed_estimates <- function(model) Filter(Negate(is.na), all_estimates(model))

whole_design <- function(model) engine_of(model)$design(model)

fixed_terms_of <- function(model) engine_of(model)$terms(model)

fixed_design <- function(model) whole_design(model)[, names(fixed_estimates(model)), drop = FALSE]

# The number of each fixed effect's term, where 0 is the intercept.
term_numbers <- function(model) {
  design <- whole_design(model)
  attr(design, "assign")[match(names(fixed_estimates(model)), colnames(design))]
}

fixed_covariance <- function(model) as.matrix(overhear(engine_of(model)$covariance(model))$value)

random_layout <- function(model) engine_of(model)$random_layout(model)

# The covariance matrix of each random term, under the name of its group.
covariances_of <- function(model) {
  stats::setNames(as.list(engine_of(model)$random_covariances(model)), names(random_layout(model)$cnms))
}

sd_unit <- function(model) engine_of(model)$sd_unit(model)
