site_name: recmem-bayes
theme: readthedocs
use_directory_urls: false
nav:
  - Tutorial: index.md
  - Jobs:
      - Reading data: data.md
      - Fitting and comparing: compare.md
      - Conditions and groups: experiment.md
      - Planning a study: planning.md
      - Simulation and recovery: recovery.md
      - Posteriors and evidence: bayes.md
      - Hierarchical models: hierarchical.md
      - Items and covariates of trials: items.md
      - Predictive checks: checks.md
      - Figures and reports: figures.md
      - Tree models: mptinr.md
  - Other tasks:
      - Forced choice and ranking: forced_choice.md
      - Eyewitness lineups: lineups.md
      - Remember/know: remember_know.md
      - Source and associative memory: source.md
      - The mnemonic similarity task: similarity.md
      - Meta-d′: meta_d.md
  - Background:
      - Models: models.md
      - The verdict on a group: verdict.md
      - Which criterion to trust: criteria.md
      - Methods and limits: methods.md
      - The papers, reproduced: paper.md
      - Benchmarks: benchmarks.md
      - Benchmarks of posteriors: benchmarks_bayes.md
  - API reference: api.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_source: false
            show_root_heading: true
            show_root_full_path: false
            docstring_options: { warnings: false }
