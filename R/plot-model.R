# A model's figures as ggplots, from the tables of et_summary(). eyetools/mixed/plots.py draws the same in Python.

plot_model <- function(model, kind = "coefficients", ...) {
  result <- et_summary(model)
  require_kind(kind, c("coefficients", "curves", "surfaces", "residuals"))
  refuse_plot_options(...)
  labels <- as.list(result$labels)
  warning <- fit_verdict(model)
  switch(kind,
    coefficients = plot_coefficients(result, labels, warning),
    curves = plot_curves(result, labels, warning),
    surfaces = plot_surfaces(result, labels, warning),
    residuals = plot_residuals(model, warning)
  )
}

# The few words that must go wherever the numbers go. They are empty for a sound fit of real data.
fit_verdict <- function(model) {
  result <- et_summary(model)
  troubles <- c(if (result$singular) "The fit is singular.", if (!result$converged) "The fit did not converge.")
  if (!length(troubles) && length(result$messages)) {
    troubles <- "The fit has warnings."
  }
  paste(c(troubles, if (is_simulated(attr(model, "eyetools")$record)) "The data are simulated."), collapse = " ")
}

is_linear_result <- function(result) result$family == "gaussian" && result$link == "identity"

# Raw residuals can be compared with each other only in a linear model without weights.
needs_pearson <- function(result) !is_linear_result(result) || !is.null(result[["weights"]])

outcome_label <- function(result, labels) {
  paste0(variable_label(result$outcome, labels), if (result$link != "identity") paste0(", ", result$link, " scale"))
}

# Each fixed effect with its 95% interval. The intercept, which would dwarf the rest, is shown only if alone.
plot_coefficients <- function(result, labels, warning) {
  fixed <- result$fixed
  if (!nrow(fixed)) refuse("The model has no fixed effect to draw.")
  fixed$label <- make.unique(wrapped(coefficient_labels(fixed$term, result$coding, labels), 40), " ")
  if (nrow(fixed) > 1) {
    fixed <- fixed[fixed$term != "(Intercept)", ]
  }
  fixed$label <- factor(fixed$label, rev(fixed$label))
  # A point without its interval would look certain.
  fixed$estimate[is.na(fixed$conf_low)] <- NA
  plot <- ggplot2::ggplot(fixed, columns_as(x = "estimate", y = "label")) +
    zero_line() +
    ggplot2::geom_pointrange(columns_as(xmin = "conf_low", xmax = "conf_high"), size = 0.25, na.rm = TRUE) +
    ggplot2::labs(x = paste0("Effect on ", outcome_label(result, labels), " (95% CI)"), y = NULL)
  if (anyNA(fixed$estimate)) {
    withheld <- function(rows) rows[is.na(rows$estimate), ]
    plot <- plot + ggplot2::geom_text(
      data = withheld, x = -Inf, label = "withheld", hjust = -0.1, size = 3, colour = warning_red
    )
  }
  n_lines <- max(lengths(strsplit(levels(fixed$label), "\n")))
  finished_plot(plot, 6.5, min(1 + (0.15 + 0.15 * n_lines) * nrow(fixed), 60), warning)
}

# The `columns` of a fitted value and its limits, and their `label`. They are in the outcome's own units, if the
# formula's transformation can be undone.
fitted_scale <- function(result, fitted, labels) {
  if (!anyNA(fitted$response)) {
    label <- measure_label(result$variables[1], fitted$response, labels)
    return(list(columns = c("response", "response_low", "response_high"), label = label))
  }
  is_untransformed <- is_linear_result(result) && result$outcome == result$variables[1]
  label <- outcome_label(result, labels)
  if (is_untransformed) {
    label <- measure_label(result$outcome, fitted$estimate, labels)
  }
  list(columns = c("estimate", "conf_low", "conf_high"), label = capital(label))
}

# The fitted effect of each column, with its 95% band, over the binned data.
plot_curves <- function(result, labels, warning) {
  curves <- result$curves
  if (!NROW(curves)) refuse("The model has no curves. Fit it with curve = \"COLUMN\", or with s(COLUMN).")
  scale <- fitted_scale(result, curves, labels)
  shown <- scale$columns
  columns <- unique(curves$column)
  titles <- make.unique(vapply(columns, function(name) wrapped(capital(column_label(name, labels)), 30), ""), " ")
  by <- if (!all(is.na(curves[["level"]]))) "level"
  level_names <- labelled_curve_levels(curves[["level"]], result$coding, labels)
  labelled <- function(rows) {
    rows$label <- factor(rows$column, columns, titles)
    if (!is.null(by)) {
      rows$level <- factor(rows[["level"]] %||% NA, names(level_names), level_names)
    }
    rows
  }

  limits <- columns_as(ymin = shown[2], ymax = shown[3])
  plot <- ggplot2::ggplot(labelled(curves), columns_as(x = "value", y = shown[1], colour = by, fill = by)) +
    ggplot2::geom_ribbon(limits, alpha = 0.2, colour = NA, na.rm = TRUE) +
    ggplot2::geom_line(na.rm = TRUE)
  caption <- "Bands are 95% intervals."
  if (NROW(result$curve_bins)) {
    bins <- labelled(result$curve_bins)
    plot <- plot + ggplot2::geom_pointrange(limits, bins, size = 0.1, linewidth = 0.3, alpha = 0.6, na.rm = TRUE)
    caption <- paste(caption, "Points are partial residuals in bins.")
  }
  if (!is.null(by)) {
    # A curve that is the same for every level has none.
    colours <- rep_len(plot_colours, length(level_names))
    plot <- plot + ggplot2::labs(colour = NULL, fill = NULL) + ggplot2::scale_colour_manual(
      values = colours, breaks = unname(level_names), na.value = "grey20", aesthetics = c("colour", "fill")
    )
  }
  across <- min(length(columns), 3)
  if (length(columns) > 1) {
    plot <- plot + ggplot2::facet_wrap("label", ncol = across, scales = "free_x")
  }
  x_label <- if (length(columns) == 1) titles else "Value of the predictor"
  plot <- plot + ggplot2::labs(x = x_label, y = wrapped(scale$label, 36))
  height <- 0.4 + 2.5 * ceiling(length(columns) / across) + 0.4 * length(by)
  finished_plot(plot, min(6.5, 1.5 + 2.7 * across), height, warning, caption)
}

# The label of each level at which a smooth was fitted, named by that level.
labelled_curve_levels <- function(levels, codings, labels) {
  levels <- unique(as.character(levels[!is.na(levels)]))
  label_of <- function(level) {
    coding <- Find(function(coding) level %in% coding$levels, codings)
    if (is.null(coding)) level else condition_label(level, coding$factor, labels)
  }
  stats::setNames(make.unique(vapply(levels, label_of, ""), " "), levels)
}

# Each smooth of two numbers as a map, where there are data.
plot_surfaces <- function(result, labels, warning) {
  surfaces <- result[["surfaces"]]
  if (!NROW(surfaces)) refuse("The model has no surfaces. They come from a smooth of two numbers, such as te(x, z).")
  scale <- fitted_scale(result, surfaces, labels)
  name_of <- function(columns) rename(columns, vapply(unique(columns), column_label, "", labels))
  across <- name_of(surfaces$column)
  up <- name_of(surfaces$other_column)
  has_same_axes <- n_distinct(surfaces$term) == 1
  levels <- rename(surfaces$level, labelled_curve_levels(surfaces$level, result$coding, labels))
  axes <- if (has_same_axes) "" else paste0("x: ", across, "\ny: ", up)
  surfaces$label <- in_order(trimws(paste0(replace(levels, is.na(levels), ""), "\n", axes)))
  # Each panel has a grid of its own.
  step <- function(values) if (n_distinct(values) > 1) min(diff(sort(unique(values)))) else 1
  surfaces$width <- stats::ave(surfaces$value, surfaces$label, FUN = step)
  surfaces$height <- stats::ave(surfaces$other_value, surfaces$label, FUN = step)

  plot <- ggplot2::ggplot(surfaces, columns_as(x = "value", y = "other_value")) +
    ggplot2::geom_tile(columns_as(fill = scale$columns[1], width = "width", height = "height"), na.rm = TRUE) +
    ggplot2::scale_fill_viridis_c(na.value = "transparent") +
    ggplot2::coord_cartesian(expand = FALSE) +
    ggplot2::labs(
      x = if (has_same_axes) capital(across[1]), y = if (has_same_axes) capital(up[1]), fill = wrapped(scale$label, 16)
    )
  n_panels <- nlevels(surfaces$label)
  if (n_panels > 1) {
    plot <- plot + ggplot2::facet_wrap("label", ncol = 2, scales = if (has_same_axes) "fixed" else "free")
  }
  plot <- finished_plot(plot, if (n_panels > 1) 6.5 else 4.8, 0.4 + 2.7 * ceiling(n_panels / 2), warning)
  plot + ggplot2::theme(legend.position = "right")
}

# Residuals against fitted values, with their means in bins; and, for a linear model, against normal quantiles.
plot_residuals <- function(model, warning) {
  is_linear <- is_linear_result(et_summary(model))
  is_pearson <- needs_pearson(et_summary(model))
  values <- action_residuals(list(model = model))
  fitted <- as.numeric(values$fitted)
  residual <- as.numeric(values$residual)
  n <- length(fitted)
  panels <- in_order(c("Against the fitted values", "Against normal quantiles"))
  points <- data.frame(panel = panels[1], value = fitted, residual)
  n_bins <- min(max(n %/% 30, 2), 25)
  bin <- ceiling(rank(fitted) / n * n_bins)
  trend <- data.frame(panel = panels[1], rowsum(points[c("value", "residual")], bin) / c(table(bin)))
  lines <- data.frame(panel = panels[1], intercept = 0, slope = 0)
  if (is_linear) {
    normal <- stats::qnorm((seq_len(n) - 0.5) / n)
    points <- rbind(points, data.frame(panel = panels[2], value = normal, residual = sort(residual)))
    # As in qqline(), the line goes through the quartiles.
    quartiles <- stats::quantile(residual, c(0.25, 0.75), names = FALSE)
    slope <- diff(quartiles) / (2 * stats::qnorm(0.75))
    lines <- rbind(lines, data.frame(panel = panels[2], intercept = mean(quartiles), slope))
  }
  # The more dots there are, the fainter each is.
  opacity <- min(max(30 / sqrt(n), 0.05), 0.7)
  plot <- ggplot2::ggplot(points, columns_as(x = "value", y = "residual")) +
    ggplot2::geom_point(size = 0.7, stroke = 0, alpha = opacity) +
    ggplot2::geom_abline(
      columns_as(intercept = "intercept", slope = "slope"), lines,
      colour = reference_grey, linetype = "dashed", linewidth = 0.3
    ) +
    (if (nrow(trend) > 1) ggplot2::geom_path(data = trend, colour = plot_colours[2])) +
    ggplot2::geom_point(data = trend, colour = plot_colours[2], size = 1) +
    ggplot2::labs(x = if (!is_linear) "Fitted value", y = if (is_pearson) "Pearson residual" else "Residual")
  if (is_linear) {
    plot <- plot + ggplot2::facet_wrap("panel", scales = "free_x")
  }
  finished_plot(plot, if (is_linear) 6.5 else 4.5, 3, warning, "The orange line joins the mean residuals in bins.")
}
