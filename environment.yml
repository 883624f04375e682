name: eyetools
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - setuptools >=77
  # Language models. For a GPU, see docs/install.md.
  - pytorch-cpu >=2.9
  - transformers >=5
  - accelerate >=1.6
  - peft >=0.18
  - safetensors
  - huggingface_hub
  # Tables, learning and figures
  - numpy >=2
  - pandas >=3
  - pyarrow
  - openpyxl
  - xlsxwriter
  - rdata
  - jinja2
  - scipy >=1.13
  - scikit-learn >=1.6
  - py-xgboost >=3 cpu*
  - skops
  - matplotlib-base >=3.9
  - wordfreq
  - rapidfuzz
  - click >=8.2
  - tqdm
  - platformdirs
  # R. Without libopenblas, rpy2 prints an error and falls back to its slow mode.
  - r-base
  - r-lme4
  - r-lmertest
  - r-reticulate
  - r-jsonlite
  - r-emmeans
  - rpy2 >=3.6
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
