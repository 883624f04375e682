# et_plot(), and what its ggplots share. plot-model.R and plot-results.R draw them, from the tables that Python's
# figures are drawn from.

#' Plot a Result
#'
#' Draws a model, a comparison, an experiment's means or a power analysis as a ggplot, which you can restyle with `+`.
#' Its `$data` is the table drawn. Models and comparisons need no Python.
#'
#' Names come from the `labels` that the result was made with. A fit's troubles, and that data are simulated, stand in
#' the subtitle. The caption says what the intervals are.
#'
#' The other figures are matplotlib's. They can be printed and saved, but not restyled.
#'
#' @param x A model from [et_lmer()]; a result of [et_compare()], [et_experiment()], [et_materials()], [et_power()],
#'   [et_inspect()] or a study; or anything that [et_read_corpus()] takes.
#' @param ... The kind of plot, and its options:
#'   * Of a model: `"coefficients"`, which is the default, `"curves"`, `"surfaces"` or `"residuals"`.
#'   * Of an experiment or its materials: `"means"`, which is the default, or another name in its `$figures`.
#'   * Of a study: a name in its `$figures`.
#'   * Of a corpus: EyeLM's `"scanpath"`, `"field"` or `"eccentricity"`, with the options `text`, `reader` and `eyelm`.
#'   * Of an inspection: the trial that `reader` and `text` name.
#' @return A ggplot, or a figure of matplotlib's. Either is drawn when printed, and [et_save()] writes it.
#' @examples
#' model <- et_lmer(Reaction ~ Days + (Days | Subject), lme4::sleepstudy, curve = "Days")
#' et_plot(model, "curves") + ggplot2::theme_bw() + ggplot2::labs(y = "Reaction time (ms)")
#' @export
et_plot <- function(x, ...) {
  if (is_model(x)) return(plot_model(x, ...))
  if (inherits(x, "et_comparison") || (is.data.frame(x) && any(c("held_out_gain", "delta_log_lik") %in% names(x)))) {
    return(plot_gains(x, ...))
  }
  if (is_python(x, "eyetools.mixed.power_results.Power")) return(plot_power(x, ...))
  if (is_python(x, c("eyetools.experiments.results.Results", "eyetools.studies.study.Study"))) {
    return(plot_study(x, ...))
  }
  plot <- python_method(x, "plot")
  if (is.null(plot)) call_python("plot", x, ...) else call_python(plot, ...)
}

# A ggplot is changed by adding to it, so its functions take no options.
refuse_plot_options <- function(...) {
  if (...length()) {
    refuse(
      "This figure is a ggplot, and takes no further option. Restyle it with +, as in + ggplot2::theme_bw(), and ",
      "write it with et_save()."
    )
  }
}

require_kind <- function(kind, kinds, noun = "plot") {
  if (!is.character(kind) || length(kind) != 1 || !kind %in% kinds) {
    refuse("It has no ", noun, " ", as_code(kind), ". There are: ", listing(kinds, 20), ".")
  }
}

# What the plots share ----

# Okabe and Ito's colours, as in eyetools/style.py.
plot_colours <- c("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#666666")
plot_shapes <- c(16, 15, 17, 18, 1, 0, 2)
reference_grey <- "grey40"
warning_red <- "#D55E00"

# aes() for columns that are given by name, whatever characters those have. A NULL is left out.
columns_as <- function(...) do.call(ggplot2::aes, lapply(Filter(length, list(...)), as.name))

# A factor whose levels are in the order in which they first come.
in_order <- function(values) factor(values, unique(values))

zero_line <- function() {
  ggplot2::geom_vline(xintercept = 0, colour = reference_grey, linetype = "dashed", linewidth = 0.3)
}

# Colours and shapes for `n` lines. The shape changes with the colour, so that a figure survives printing in grey.
line_scales <- function(n) {
  list(
    ggplot2::scale_colour_manual(values = rep_len(plot_colours, n)),
    ggplot2::scale_shape_manual(values = rep_len(plot_shapes, n))
  )
}

# The plot with its theme, the `warning` that must go wherever it goes, and its size in inches for et_save().
finished_plot <- function(plot, width, height, warning = "", caption = "") {
  # A theme that the user has set is left to apply.
  if (identical(ggplot2::theme_get(), ggplot2::theme_grey())) {
    plot <- plot + ggplot2::theme_classic(base_size = 10)
  }
  plot <- plot + ggplot2::theme(
    legend.position = "bottom", strip.background = ggplot2::element_blank(), panel.spacing = grid::unit(10, "pt"),
    strip.text = ggplot2::element_text(size = ggplot2::rel(1)), plot.caption = ggplot2::element_text(hjust = 0),
    plot.title.position = "plot", plot.caption.position = "plot"
  )
  if (nzchar(warning)) {
    plot <- plot + ggplot2::labs(subtitle = warning) +
      ggplot2::theme(plot.subtitle = ggplot2::element_text(colour = warning_red, face = "bold"))
  }
  if (nzchar(caption)) {
    # Its lines are short enough for another theme's larger letters, and a legend at the side.
    caption <- wrapped(caption, floor(14 * (width - 1.3)))
    plot <- plot + ggplot2::labs(caption = caption)
  }
  n_lines <- nzchar(warning) + lengths(strsplit(caption, "\n"))
  attr(plot, "et_size") <- c(width, height + 0.2 * n_lines)
  plot
}

# Saving ----

# Either every file is written, or none is changed. Sizes are in inches.
save_ggplot <- function(plot, ..., width = NULL, height = NULL) {
  paths <- c(...)
  if (!is.character(paths) || anyNA(paths) || any(!...names() %in% c("", "path"))) {
    refuse("et_save() takes a figure's file names, its `width` and its `height`. For more, use ggplot2::ggsave().")
  }
  paths <- path.expand(paths)
  for (path in paths) check_figure_path(path)
  size <- attr(plot, "et_size") %||% c(6.5, 4)
  suffixes <- tolower(tools::file_ext(paths))
  scratches <- tempfile(".eyetools-", dirname(paths), paste0(".", suffixes))
  on.exit(unlink(scratches))
  for (k in seq_along(paths)) {
    # R's devices take a % in a name for the place of a page number.
    ggplot2::ggsave(
      gsub("%", "%%", scratches[k], fixed = TRUE), plot, figure_device(suffixes[k]),
      width = width %||% size[1], height = height %||% size[2], dpi = 200, limitsize = FALSE, bg = "white"
    )
    if (!isTRUE(file.size(scratches[k]) > 0)) {
      refuse("R could not draw ", paths[k], ". Check that the disk has room, or choose another format.")
    }
  }
  for (k in seq_along(paths)) {
    if (!suppressWarnings(file.rename(scratches[k], paths[k]))) {
      refuse(paths[k], " cannot be written. Close it in other programs, or choose another name.")
    }
  }
}

check_figure_path <- function(path) {
  if (dir.exists(path) || !tolower(tools::file_ext(path)) %in% c("png", "svg", "pdf")) {
    refuse("Cannot tell a format from the name ", path, ". End it in one of: .png, .svg, .pdf.")
  }
  if (!dir.exists(dirname(path))) {
    refuse("There is no folder ", dirname(path), " to write ", basename(path), " into. Create it first.")
  }
  if (file.access(if (file.exists(path)) path else dirname(path), 2) != 0) {
    refuse(path, " cannot be written: permission denied. Choose another name or folder.")
  }
}

# pdf() has only Latin letters. Cairo has any, but on macOS it needs XQuartz, whose absence capabilities() does not see.
figure_device <- function(suffix) {
  if (suffix == "png") return("png")
  is_mac <- capabilities("aqua")
  if (suffix == "pdf" && is_mac) return(function(filename, ...) grDevices::quartz(type = "pdf", file = filename, ...))
  if (is_mac || !capabilities("cairo")) return(suffix)
  if (suffix == "pdf") grDevices::cairo_pdf else grDevices::svg
}
