site_name: eyetools
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.top]
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - attr_list
  - mkdocs-click
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            force_inspection: true  # the options join the docstrings on import
            show_root_heading: true
            show_signature: false
            show_source: false
nav:
  - index.md
  - Tutorials: [tutorial.md, tutorial-corpus.md, tutorial-eyelm.md, other-tools.md]
  - Setting up: [install.md, r.md, speed.md]
  - Your data: [formats.md, asc.md, da1.md, ibex-and-popeye.md, tables-of-measures.md, inspect.md, lines.md]
  - Experiments: [materials.md, power.md, experiments.md, interactions.md, boundary-paradigm.md, bayes-factors.md, divergence.md]
  - Corpus studies: [features.md, reading-measures.md, mixed-models.md, smooths.md, comparing-models.md, cmcl.md]
  - EyeLM: [eyelm.md, next-step.md, simulated-readers.md, readers.md, studies.md]
  - Reference: [design.md, commands.md, python.md, architecture.md]
  - Results:
      [results/validation.md, results/statistics.md, results/bayes-factors.md, results/divergence.md, results/eyelm.md,
       results/next-step.md, results/simulated-readers.md, results/studies.md, results/readers.md, results/cmcl.md,
       results/papers.md, results/published-studies.md, results/speed.md]
