# The held-out gains, an experiment's means and the power as ggplots.

most_pairs_drawn <- 10
most_regions_side_by_side <- 4

# The held-out gains with their 95% intervals, and below them the differences between the models.
plot_gains <- function(table, ...) {
  refuse_plot_options(...)
  if (!length(table[["held_out_gain"]])) refuse("There are no held-out gains to draw. Give et_compare() folds = 10.")
  gains <- list2DF(lapply(table, identity))
  if (!"model" %in% names(gains)) {
    gains[c("model", "against")] <- list("The model", "baseline")
  }
  is_pair <- gains$against != "baseline"
  gains$label <- wrapped(ifelse(is_pair, paste(gains$model, "-", gains$against), gains$model), 44)
  gains$label <- factor(gains$label, rev(unique(gains$label)))
  gains$panel <- factor(is_pair, c(FALSE, TRUE), c("Gain over the baseline", "Differences between the models"))
  gains[c("conf_low", "conf_high")] <- gain_limits(gains, 0.95)
  if (sum(is_pair) > most_pairs_drawn && !all(is_pair)) {
    best <- gains$model[!is_pair][which.max(gains$held_out_gain[!is_pair])]
    gains <- gains[!is_pair | gains$model == best | gains$against == best, ]
  }
  plot <- ggplot2::ggplot(gains, columns_as(x = "held_out_gain", y = "label")) +
    zero_line() +
    ggplot2::geom_pointrange(columns_as(xmin = "conf_low", xmax = "conf_high"), size = 0.25, na.rm = TRUE) +
    stacked_panels("panel") +
    ggplot2::labs(x = "Held-out log-likelihood, nats a row (\u00b1 1.96 SE)", y = NULL)
  warning <- paste(collapse = " ", c(
    if (any(table[["singular"]])) "Some fits are singular.",
    if (!all(table[["converged"]])) "Some fits did not converge.",
    if (is_simulated(attr(attr(table, "per_row"), "eyetools"))) "The data are simulated."
  ))
  finished_plot(plot, 6.5, 0.6 + 0.4 * n_distinct(gains$panel) + 0.28 * nrow(gains), warning)
}

gain_limits <- function(table, level) {
  margins <- stats::qnorm((1 + level) / 2) * table$held_out_std_error
  list(table$held_out_gain - margins, table$held_out_gain + margins)
}

# Panels one below another, each as high as its rows need where ggplot2 can do that.
stacked_panels <- function(column) {
  space <- if ("space" %in% names(formals(ggplot2::facet_wrap))) list(space = "free_y") else list(ncol = 1)
  do.call(ggplot2::facet_wrap, c(list(column, scales = "free_y"), space))
}

# Experiments and studies ----

plot_study <- function(x, kind = NULL, ...) {
  has_means <- is_python(x, "eyetools.experiments.results.Results")
  if (has_means && (is.null(kind) || identical(kind, "means"))) {
    refuse_plot_options(...)
    return(plot_means(call_python(python("report.means_for_r")$means_for_r, to_python(x)$`_means`)))
  }
  if (...length()) refuse("et_plot() takes only the name of a study's figure. Write it with et_save().")
  figures <- x$figures
  kind <- kind %||% names(figures)[1]
  require_kind(kind, names(figures))
  figures[[kind]]
}

# A panel for each measure and region, with the first factor along it and a line for each cell of the others. Many
# regions go along the panel instead. `means` is from eyetools/report/means_for_r.py.
plot_means <- function(means) {
  rows <- means$rows
  factors <- as.character(means$factors)
  n_regions <- nlevels(rows[["region"]])
  if (n_regions > most_regions_side_by_side || (n_regions && !length(factors))) {
    factors <- c("region", factors)
    n_regions <- 0
  }
  along <- if (length(factors)) factors[1] else "measure"
  by <- factors[-1]
  line <- by
  if (length(by) > 1) {
    line <- make.unique(c(names(rows), "condition"))[ncol(rows) + 1]
    conditions <- lapply(by, function(name) factor(rows[[name]], labels = unlist(means$conditions[[name]])))
    rows[[line]] <- interaction(conditions, sep = ", ", lex.order = TRUE)
  }
  n_lines <- if (length(by)) nlevels(rows[[line]]) else 1
  # The lines are shifted apart, so that their bars do not cover each other.
  apart <- ggplot2::position_dodge(min(0.1 * n_lines, 0.5))
  mapping <- columns_as(x = along, y = "mean", colour = line, shape = line, group = if (length(by)) line else "measure")
  plot <- ggplot2::ggplot(rows, mapping)
  if (nlevels(rows[[along]]) > 1) {
    plot <- plot + ggplot2::geom_line(position = apart, linewidth = 0.4, na.rm = TRUE)
  }
  plot <- plot +
    ggplot2::geom_linerange(columns_as(ymin = "conf_low", ymax = "conf_high"), position = apart, na.rm = TRUE) +
    ggplot2::geom_point(position = apart, size = 1.6, na.rm = TRUE) +
    ggplot2::labs(x = if (length(factors)) capital(means$names[[along]]))
  if (length(by)) {
    title <- capital(toString(means$names[by]))
    plot <- plot + line_scales(n_lines) + ggplot2::labs(colour = title, shape = title)
  }
  panels <- means_panels(rows, along, n_regions)
  finished_plot(plot + panels$parts, panels$width, panels$height + 0.4 * (n_lines > 1), means$warning, means$footnote)
}

# The `parts` of the plot that lay out its panels, and its `width` and `height`.
means_panels <- function(rows, along, n_regions) {
  n_measures <- nlevels(rows$measure)
  names_along <- levels(rows[[along]])
  across <- if (n_regions > 1) n_regions else min(n_measures, if (length(names_along) < 5) 3 else 2)
  down <- if (n_regions > 1) n_measures else ceiling(n_measures / across)
  width <- min(6.5, 1 + across * max(2.4, 0.7 * length(names_along)))
  panel_height <- if (down > 3) 1.3 else 1.9
  letters_across <- floor(11 * (width - 0.5) / across)
  parts <- list(ggplot2::labs(y = if (n_measures > 1) "Mean" else wrapped(levels(rows$measure), 26)))
  if (n_regions > 1) {
    labeller <- ggplot2::labeller(
      measure = function(names) wrapped(names, floor(12 * panel_height)),
      region = function(names) wrapped(names, letters_across)
    )
    panels <- if (n_measures > 1) measure ~ region else ~region
    parts$facets <- ggplot2::facet_grid(panels, scales = "free_y", labeller = labeller)
  } else if (n_measures > 1) {
    labeller <- ggplot2::labeller(measure = function(names) wrapped(names, letters_across))
    parts$facets <- ggplot2::facet_wrap("measure", ncol = across, scales = "free_y", labeller = labeller)
  }
  is_crowded <- max(nchar(names_along, "width")) * length(names_along) > 10 * width / across
  if (is_crowded) {
    parts$slant <- ggplot2::guides(x = ggplot2::guide_axis(angle = 35, check.overlap = length(names_along) > 12))
  }
  list(parts = unname(parts), width = width, height = 0.6 + down * panel_height + 0.4 * is_crowded)
}

# Power ----

# Power against the number of readers, with a panel for each effect and a line for each number of items.
plot_power <- function(power, ...) {
  refuse_plot_options(...)
  table <- power$table
  along <- if (n_distinct(table$readers) > 1 || anyNA(table$items)) "readers" else "items"
  other <- setdiff(c("readers", "items"), along)
  names <- unlist(call_python(to_python(power)$`_effect_names`))
  table$label <- in_order(paste0(wrapped(rename(table$term, names), 30), "\nof size ", signif(table$effect, 3)))
  line <- if ("items" %in% from_python(to_python(power)$`_units`)) "size"
  table$size <- factor(table[[other]], sort(unique(table[[other]])), paste(sort(unique(table[[other]])), other))
  across <- min(nlevels(table$label), 3)
  plot <- ggplot2::ggplot(table, columns_as(x = along, y = "power", colour = line, shape = line)) +
    ggplot2::geom_hline(yintercept = 0.8, colour = reference_grey, linetype = "dashed", linewidth = 0.3) +
    ggplot2::geom_pointrange(columns_as(ymin = "conf_low", ymax = "conf_high"), size = 0.25) +
    ggplot2::facet_wrap("label", ncol = across) +
    ggplot2::scale_x_continuous(breaks = unique(table[[along]])) +
    ggplot2::coord_cartesian(ylim = c(0, 1)) +
    ggplot2::labs(x = capital(along), y = "Simulated power (95% CI)")
  if (n_distinct(table[[along]]) > 1) {
    plot <- plot + ggplot2::geom_line(linewidth = 0.4)
  }
  if (!is.null(line)) {
    plot <- plot + line_scales(nlevels(table$size)) + ggplot2::labs(colour = NULL, shape = NULL)
  }
  warning <- if (any(table$simulated_pilot)) from_python(python("mixed.power_results")$SIMULATED_PILOT) else ""
  finished_plot(plot, min(6.5, 1.5 + 3 * across), 0.8 + 2.3 * ceiling(nlevels(table$label) / across), warning)
}
