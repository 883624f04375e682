# Installing the Python half from inside R.

et_setup <- function(from = NULL, python = NULL, ...) {
  requirement <- python_requirement(from)
  if (!reticulate::virtualenv_exists(python_environment)) {
    if (is.null(python)) python <- reticulate::virtualenv_starter(">=3.11")
    if (is.null(python)) python <- reticulate::install_python("3.12:latest")
    reticulate::virtualenv_create(python_environment, python = python, packages = FALSE)
  }
  reticulate::virtualenv_install(python_environment, requirement, ...)
  installed <- reticulate::virtualenv_python(python_environment)
  message("eyetools is installed for ", installed, ".", if (reticulate::py_available()) " Restart R to use it.")
  chosen <- Sys.getenv("RETICULATE_PYTHON")
  if (nzchar(chosen) && chosen != installed) {
    message("RETICULATE_PYTHON names ", chosen, ". Unset it to use the new one.")
  }
  invisible(installed)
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
  revision <- if (!is.null(description$RemoteSha)) paste0("@", description$RemoteSha)
  switch(c(description$RemoteType, "unknown")[1],
    github = paste0("https://github.com/", description$RemoteUsername, "/", description$RemoteRepo, revision),
    git = , git2r = , xgit = paste0(description$RemoteUrl, revision),
    local = c(description$RemoteUrl, sub("^local::", "", description$RemotePkgRef))[1]
  )
}
