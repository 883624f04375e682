name: eyetools
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - setuptools>=77
  # Language models. For a GPU, see docs/install.md.
  - pytorch-cpu
  - transformers
  - accelerate
  - peft
  - safetensors
  - huggingface_hub
  # Tables, learning and figures
  - numpy
  - pandas
  - pyarrow
  - openpyxl
  - xlsxwriter
  - rdata
  - jinja2
  - scipy
  - scikit-learn
  - py-xgboost >=3 cpu*
  - skops
  - matplotlib-base
  - wordfreq
  - rapidfuzz
  - click
  - tqdm
  - platformdirs
  # R. Without libopenblas, rpy2 prints an error and falls back to its slow mode.
  - r-base
  - r-lme4
  - r-lmertest
  - r-reticulate
  - r-jsonlite
  - r-emmeans
  - rpy2
  - libopenblas
  # Checks
  - pytest
  - hypothesis
  - ruff
  - mypy
  - r-testthat
  - r-lintr
  - r-dplyr
  - r-knitr
  - r-markdown
  # Not on conda-forge
  - pip:
      - multimatch-gaze
