# Each stage lists the code, data and parameters that decide its outputs, and no more.
vars:
  - run: python src/annoshift/study
    code: src/annoshift
    study: src/annoshift/study

stages:
  check:
    desc: Stop on bad parameters, a bad source or a dead tracking server, before anything is deleted.
    cmd: ${run} check
    always_changed: true
    outs:
      - data/checks/listing.txt
      - data/checks/ready.txt

  ingest:
    desc: Pack the source's images, or drawn phantoms, into one archive with a manifest.
    cmd: ${run} ingest
    deps:
      - ${source.images}
      - data/checks/listing.txt
      - ${code}/read/images.py
      - ${study}/ingest.py
      - ${study}/phantoms.py
    params:
      - seed
      - source.phantom_subjects
    outs:
      - data/ingested/images.npy
      - data/ingested/manifest.csv

  validate_source:
    cmd: ${run} validate_source
    deps:
      - data/ingested/images.npy
      - data/ingested/manifest.csv
      - ${study}/validate.py
    params:
      - reference.cut
      - source.max_grade
    outs:
      - data/checks/source.json
      - data/checks/source_passed.txt

  split:
    cmd: ${run} split
    deps:
      - data/checks/source_passed.txt
      - data/ingested/manifest.csv
      - ${study}/split.py
    params:
      - reference.cut
      - seed
      - split
    outs:
      - data/splits.csv

  variant_a:
    cmd: ${run} variant reference
    deps:
      - data/splits.csv
      - ${study}/variants.py
    params:
      - reference.cut
    outs:
      - data/variants/reference.csv

  variant:
    foreach: ${conditions}
    do:
      cmd: ${run} variant ${key}
      deps:
        - data/ingested/images.npy
        - data/splits.csv
        - ${study}/degrade.py
        - ${study}/split.py
        - ${study}/variants.py
      params:
        - conditions.${key}
        - reference.cut
        - seed
      outs:
        - data/variants/${key}.csv
        - data/variants/${key}.npy

  validate_variants:
    cmd: ${run} validate_variants
    deps:
      - data/ingested/images.npy
      - data/splits.csv
      - data/variants
      - ${study}/validate.py
    params:
      - conditions
      - reference.cut
      - split.disjoint
    outs:
      - data/checks/variants.json
      - data/checks/variants_passed.txt

  embed_a:
    cmd: ${run} embed reference
    deps:
      - data/checks/variants_passed.txt
      - data/ingested/images.npy
      - ${code}/features/images.py
      - ${code}/features/weights.py
      - ${study}/embed.py
    outs:
      - data/features/reference.npy

  embed:
    foreach: ${conditions}
    do:
      cmd: ${run} embed ${key}
      deps:
        - data/checks/variants_passed.txt
        - data/variants/${key}.npy
        - ${code}/features/images.py
        - ${code}/features/weights.py
        - ${study}/embed.py
      outs:
        - data/features/${key}.npy

  tune_a:
    cmd: ${run} tune reference
    deps:
      - data/features/reference.npy
      - data/ingested/images.npy
      - data/variants/reference.csv
      - ${code}/models/finetune.py
      - ${study}/heads.py
      - ${study}/learners.py
      - ${study}/problems.py
      - ${study}/tune.py
    params:
      - finetune
      - frozen
      - model
      - seed
      - tune
    outs:
      - results/tuning/reference.json

  train_a:
    cmd: ${run} train reference
    deps:
      - data/features/reference.npy
      - data/ingested/images.npy
      - data/variants/reference.csv
      - results/tuning/reference.json
      - ${code}/models/finetune.py
      - ${study}/heads.py
      - ${study}/learners.py
      - ${study}/problems.py
      - ${study}/serving.py
      - ${study}/train.py
    params:
      - finetune
      - frozen
      - model
      - seed
    outs:
      - models/reference-task.safetensors
      - results/training/reference.json

  tune:
    foreach: ${conditions}
    do:
      cmd: ${run} tune ${key}
      deps:
        - data/features/reference.npy
        - data/features/${key}.npy
        - data/ingested/images.npy
        - data/variants/reference.csv
        - data/variants/${key}.csv
        - data/variants/${key}.npy
        - ${code}/models/finetune.py
        - ${study}/heads.py
        - ${study}/learners.py
        - ${study}/problems.py
        - ${study}/tune.py
      params:
        - domain_model
        - finetune
        - frozen
        - model
        - seed
        - tune
      outs:
        - results/tuning/${key}.json

  train:
    foreach: ${conditions}
    do:
      cmd: ${run} train ${key}
      deps:
        - data/features/reference.npy
        - data/features/${key}.npy
        - data/ingested/images.npy
        - data/variants/reference.csv
        - data/variants/${key}.csv
        - data/variants/${key}.npy
        - models/reference-task.safetensors
        - results/tuning/${key}.json
        - ${code}/models/finetune.py
        - ${study}/heads.py
        - ${study}/learners.py
        - ${study}/problems.py
        - ${study}/serving.py
        - ${study}/train.py
      params:
        - domain_model
        - finetune
        - frozen
        - model
        - seed
      outs:
        - models/${key}-domain.safetensors
        - models/${key}-task.safetensors
        - results/predictions/${key}.csv
        - results/training/${key}.json

  synthetic:
    desc: The thesis's seven synthetic scenarios.
    cmd: ${run} synthetic
    deps:
      - data/checks/ready.txt
      - ${code}/assess.py
      - ${code}/compare.py
      - ${code}/evidence
      - ${code}/features/columns.py
      - ${code}/harmonise
      - ${code}/metrics.py
      - ${code}/models/crossfit.py
      - ${code}/models/folds.py
      - ${code}/models/learners.py
      - ${code}/models/newton.py
      - ${code}/models/stack.py
      - ${code}/report/answer.py
      - ${code}/report/json.py
      - ${code}/report/terms.py
      - ${code}/rules.py
      - ${code}/synthetic.py
      - ${code}/verdict.py
      - ${study}/figures_signature.py
      - ${study}/findings.py
      - ${study}/scenarios.py
    params:
      - seed
      - synthetic
    outs:
      - results/synthetic/signature.png
      - results/synthetic/verdicts.json

  sweeps:
    desc: Net direction and the labelling gap as B's threshold and mean move.
    cmd: ${run} sweeps
    deps:
      - data/checks/ready.txt
      - ${code}/assess.py
      - ${code}/compare.py
      - ${code}/evidence
      - ${code}/features/columns.py
      - ${code}/harmonise
      - ${code}/models/crossfit.py
      - ${code}/models/folds.py
      - ${code}/models/learners.py
      - ${code}/models/newton.py
      - ${code}/models/stack.py
      - ${code}/rules.py
      - ${code}/synthetic.py
      - ${code}/verdict.py
      - ${study}/figures_sweeps.py
      - ${study}/scenarios.py
      - ${study}/sweeps.py
    params:
      - seed
      - sweeps
    outs:
      - results/sweeps/combined.png
      - results/sweeps/sweeps.csv
      - results/sweeps/threshold_and_mean.png

  aggregate:
    desc: A verdict per condition, with the summary and the figures.
    cmd: ${run} aggregate
    deps:
      - data/variants
      - results/predictions
      - results/synthetic/verdicts.json
      - results/training/reference.json
      - ${code}/assess.py
      - ${code}/evidence
      - ${code}/metrics.py
      - ${code}/models/newton.py
      - ${code}/report/answer.py
      - ${code}/report/evidence.py
      - ${code}/report/flowchart.py
      - ${code}/report/json.py
      - ${code}/report/questions.py
      - ${code}/report/readings.py
      - ${code}/report/terms.py
      - ${code}/report/text.py
      - ${code}/rules.py
      - ${code}/verdict.py
      - ${study}/aggregate.py
      - ${study}/figures_signature.py
      - ${study}/findings.py
      - ${study}/summary.py
    params:
      - conditions
      - model
      - reference.cut
      - source.images
      - split
      - threshold
    outs:
      - results/figures
      - results/plots
      - results/summary.md
      - results/verdicts.json
      - results/metrics.json:
          cache: false  # in git, so that `dvc metrics diff` works in a fresh clone

  log:
    desc: Add to the MLflow store whatever it lacks, also after `dvc pull`, and print the verdicts.
    cmd: ${run} log
    always_changed: true
    deps:
      - results/sweeps/sweeps.csv
      - results/verdicts.json

metrics:
  - results/metrics.json

plots:
  - results/figures
  - results/synthetic/signature.png
  - results/sweeps/threshold_and_mean.png
  - results/sweeps/combined.png
  - Net direction of A's model on B:
      template: bar_horizontal
      x: a_to_b_net_direction
      y:
        results/plots/conditions.csv: condition
  - Domain classifier accuracy:
      template: bar_horizontal
      x: domain_accuracy
      y:
        results/plots/conditions.csv: condition
  - Learning curve of A's model:
      x: step
      y:
        results/plots/training_a.csv: [train_loss, val_loss]
      y_label: cross-entropy
