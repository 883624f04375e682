name: eyetools
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - setuptools >=77
  # Language models. For a GPU, see docs/install.md.
  - pytorch-cpu >=2.8
  - transformers >=5.0
  - accelerate >=1.7
  - peft >=0.18.1
  - safetensors >=0.5.3
  - huggingface_hub >=1.3.2
  # Part of speech and dependencies
  - spacy >=3.8
  - spacy-model-en_core_web_sm
  # Tables, learning and figures
  - numpy >=2.0.2
  - pandas >=3.0
  - pyarrow >=21.0
  - openpyxl >=3.1.5
  - xlsxwriter >=3.2
  - rdata >=1.0
  - charset-normalizer >=3.4.2
  - tabulate >=0.9.0
  - python-docx >=1.1.2
  - tomli-w >=1.2.0
  - msgspec >=0.18.6
  - pysbd >=0.3.4
  - scipy >=1.14.1
  - scikit-learn >=1.6.1
  - threadpoolctl >=3.5.0
  - py-xgboost >=3.0.5 cpu*
  - matplotlib-base >=3.9.4
  - wordfreq >=3.1.1
  - rapidfuzz >=3.12.2
  - click >=8.2.1
  - tqdm >=4.66.5
  - platformdirs >=4.2.2
  # R. Without libopenblas, rpy2 prints an error and falls back to its slow mode.
  - r-base >=4.4.3
  - r-lme4 >=1.1_37
  - r-lmertest >=3.1_3
  - r-reticulate >=1.45
  - r-jsonlite >=1.8.8
  - r-emmeans >=1.11.2_8
  - r-png
  - r-ggplot2
  - r-generics
  - r-glmmtmb
  - r-mgcv
  - rpy2 >=3.6.4
  - libopenblas
  # Checks
  - pytest
  - pytest-xdist
  - hypothesis
  - ruff
  - mypy
  - r-testthat
  - r-lintr
  - r-roxygen2
  - r-dplyr
  - r-knitr
  - r-markdown
  # Not on conda-forge
  - pip:
      - clevercsv>=0.8.3
      - multimatch-gaze>=0.1.3
      # The site of the manual. conda-forge's mkdocs would hold click back.
      - mkdocs-click
      - mkdocs-material
      - mkdocstrings-python
