# Installing the Python half from inside R.

#' Install the Python Half of eyetools
#'
#' Installs the Python package and what it needs into the virtual environment `r-eyetools`, where later R sessions find
#' it. Run it once, and again after an update. To use a Python that has eyetools already, set the environment variable
#' `RETICULATE_PYTHON` to it instead.
#'
#' @param from A folder that holds eyetools' source, or its git address. By default, wherever \pkg{remotes} or \pkg{pak}
#'   installed the R package from. On PyPI the name `eyetools` belongs to another project, so it is never used.
#' @param python The Python (3.11 or later) to make the environment from. By default one is looked for, and installed if
#'   there is none.
#' @param ... Passed to [reticulate::virtualenv_install()], such as `pip_options`.
#' @param gpu Whether to install the build of torch for NVIDIA's GPUs, which on Linux takes several GB more.
#' @return The path of the environment's Python, invisibly.
#' @examples
#' \dontrun{
#' et_setup("~/Downloads/eyetools")
#' }
#' @export
et_setup <- function(from = NULL, python = NULL, ..., gpu = FALSE) {
  requirement <- python_requirement(from)
  if (!reticulate::virtualenv_exists(python_environment)) {
    if (is.null(python)) python <- reticulate::virtualenv_starter(">=3.11")
    if (is.null(python)) python <- reticulate::install_python("3.12:latest")
    reticulate::virtualenv_create(python_environment, python = python, packages = FALSE)
  }
  if (yes_or_no(gpu, "gpu")) {
    remove_torch_for_cpus()
  } else if (Sys.info()[["sysname"]] == "Linux") {
    install_torch_for_cpus()
  }
  reticulate::virtualenv_install(python_environment, requirement, ...)
  installed <- reticulate::virtualenv_python(python_environment)
  advice <- if (reticulate::py_available()) " Restart R to use it." else ""
  message("eyetools is installed for ", installed, ".", advice)
  chosen <- Sys.getenv("RETICULATE_PYTHON")
  if (nzchar(chosen) && chosen != installed) {
    message("RETICULATE_PYTHON names ", chosen, ". Unset it to use the new one.")
  }
  invisible(installed)
}

# On Linux, the torch on PyPI is the one for GPUs. Its makers keep the small one in an index of their own.
install_torch_for_cpus <- function() {
  index <- c("--index-url", "https://download.pytorch.org/whl/cpu")
  tryCatch(reticulate::virtualenv_install(python_environment, "torch", pip_options = index), error = function(error) {
    message("The build of torch for CPUs could not be fetched, so the larger usual one is installed.")
  })
}

# pip would take the build for CPUs as good enough, and keep it.
remove_torch_for_cpus <- function() {
  installed <- reticulate::py_list_packages(python_environment, "virtualenv")
  if (any(installed$package == "torch" & endsWith(installed$version, "+cpu"))) {
    reticulate::virtualenv_remove(python_environment, "torch", confirm = FALSE)
  }
}

# Never the bare name: on PyPI, `eyetools` is another project.
python_requirement <- function(from, description = utils::packageDescription("eyetools")) {
  if (is.null(from)) from <- installed_from(description)
  if (is.character(from) && length(from) == 1) {
    if (grepl("^(https|ssh|file)://", from)) return(paste0("git+", from))
    if (startsWith(from, "git+")) return(from)
    if (file.exists(file.path(from, "pyproject.toml"))) return(normalizePath(from, winslash = "/"))
  }
  refuse("Say where eyetools' source is, as a downloaded folder or a git address: et_setup(\"~/Downloads/eyetools\")")
}

# remotes and pak record where a package came from, so that both halves can be of one revision.
installed_from <- function(description) {
  type <- description$RemoteType
  if (is.null(type)) return(NULL)
  revision <- if (is.null(description$RemoteSha)) "" else paste0("@", description$RemoteSha)
  if (type == "github") {
    return(paste0("https://github.com/", description$RemoteUsername, "/", description$RemoteRepo, revision))
  }
  if (type %in% c("git", "git2r", "xgit")) return(paste0(description$RemoteUrl, revision))
  if (type != "local") return(NULL)
  # remotes records a folder as RemoteUrl, and pak as RemotePkgRef.
  if (is.null(description$RemoteUrl)) sub("^local::", "", description$RemotePkgRef) else description$RemoteUrl
}
