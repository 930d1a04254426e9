# Each stage lists the code, data and parameters that decide its outputs, and no more.
vars:
  - run: python src/annoshift/study
    code: src/annoshift
    study: src/annoshift/study

stages:
  check:
    desc: Before anything is deleted, check the parameters, the source, the tracking store and the cache.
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
      - ${study}/split.py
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
      - ${study}/degrade.py
      - ${study}/split.py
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
      - ${study}/split.py
      - ${study}/validate.py
      - ${study}/variants.py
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
      - ${code}/features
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
        - ${code}/features
        - ${study}/embed.py
      outs:
        - data/features/${key}.npy

  correct:
    foreach: ${conditions}
    do:
      desc: Where a condition asks for it, estimate how the scanners differ, and embed the matched images.
      cmd: ${run} correct ${key}
      deps:
        - data/checks/variants_passed.txt
        - data/ingested/images.npy
        - data/variants/reference.csv
        - data/variants/${key}.csv
        - data/variants/${key}.npy
        - ${code}/features
        - ${code}/harmonise
        - ${code}/physics.py
        - ${study}/correct.py
        - ${study}/embed.py
        - ${study}/problems.py
      params:
        - conditions.${key}
      outs:
        - data/features/${key}-corrected-a.npy
        - data/features/${key}-corrected-b.npy
        - results/corrections/${key}.json

  tune_a:
    cmd: ${run} tune reference
    deps:
      - data/features/reference.npy
      - data/ingested/images.npy
      - data/variants/reference.csv
      - ${code}/features/images.py
      - ${code}/features/weights.py
      - ${code}/harmonise/looks.py
      - ${code}/models/auroc.py
      - ${code}/models/finetune.py
      - ${code}/physics.py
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
      - ${code}/features/images.py
      - ${code}/features/weights.py
      - ${code}/harmonise/looks.py
      - ${code}/models/auroc.py
      - ${code}/models/finetune.py
      - ${code}/physics.py
      - ${code}/read/images.py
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
        - data/features/${key}-corrected-a.npy
        - data/features/${key}-corrected-b.npy
        - data/ingested/images.npy
        - data/variants/reference.csv
        - data/variants/${key}.csv
        - data/variants/${key}.npy
        - results/corrections/${key}.json
        - ${code}/features/images.py
        - ${code}/features/weights.py
        - ${code}/harmonise/looks.py
        - ${code}/models/auroc.py
        - ${code}/models/finetune.py
        - ${code}/physics.py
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
        - data/features/${key}-corrected-a.npy
        - data/features/${key}-corrected-b.npy
        - data/ingested/images.npy
        - data/variants/reference.csv
        - data/variants/${key}.csv
        - data/variants/${key}.npy
        - models/reference-task.safetensors
        - results/corrections/${key}.json
        - results/tuning/${key}.json
        - ${code}/features/images.py
        - ${code}/features/weights.py
        - ${code}/harmonise/looks.py
        - ${code}/models/auroc.py
        - ${code}/models/finetune.py
        - ${code}/physics.py
        - ${code}/read/images.py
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
        - models/${key}-corrected
        - models/${key}-domain.safetensors
        - models/${key}-task.safetensors
        - results/predictions/${key}.csv
        - results/training/${key}.json

  synthetic:
    desc: The thesis's seven synthetic scenarios.
    cmd: ${run} synthetic
    deps:
      - data/checks/ready.txt
      - ${code}/_diagnose.py
      - ${code}/assess.py
      - ${code}/compare.py
      - ${code}/evidence
      - ${code}/features/columns.py
      - ${code}/harmonise
      - ${code}/metrics.py
      - ${code}/models/crossfit.py
      - ${code}/models/design.py
      - ${code}/models/folds.py
      - ${code}/models/learners.py
      - ${code}/models/newton.py
      - ${code}/models/stack.py
      - ${code}/physics.py
      - ${code}/report/advice.py
      - ${code}/report/answer.py
      - ${code}/report/certainty.py
      - ${code}/report/evidence.py
      - ${code}/report/json.py
      - ${code}/report/many.py
      - ${code}/report/plain.py
      - ${code}/report/repeat.py
      - ${code}/report/scanner.py
      - ${code}/report/scanner_words.py
      - ${code}/report/second.py
      - ${code}/report/style.py
      - ${code}/report/terms.py
      - ${code}/result.py
      - ${code}/rules.py
      - ${code}/synthetic.py
      - ${code}/verdict.py
      - ${study}/figures_signature.py
      - ${study}/figures_style.py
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
      - ${code}/_diagnose.py
      - ${code}/assess.py
      - ${code}/compare.py
      - ${code}/evidence
      - ${code}/features/columns.py
      - ${code}/harmonise
      - ${code}/models/crossfit.py
      - ${code}/models/design.py
      - ${code}/models/folds.py
      - ${code}/models/learners.py
      - ${code}/models/newton.py
      - ${code}/models/stack.py
      - ${code}/physics.py
      - ${code}/report/style.py
      - ${code}/result.py
      - ${code}/rules.py
      - ${code}/synthetic.py
      - ${code}/verdict.py
      - ${study}/figures_style.py
      - ${study}/figures_sweeps.py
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
      - data/ingested/images.npy
      - data/variants
      - results/corrections
      - results/predictions
      - results/synthetic/verdicts.json
      - results/training/reference.json
      - ${code}/assess.py
      - ${code}/evidence
      - ${code}/harmonise
      - ${code}/metrics.py
      - ${code}/models/folds.py
      - ${code}/models/newton.py
      - ${code}/physics.py
      - ${code}/report/advice.py
      - ${code}/report/answer.py
      - ${code}/report/canvas.py
      - ${code}/report/certainty.py
      - ${code}/report/evidence.py
      - ${code}/report/flowchart.py
      - ${code}/report/json.py
      - ${code}/report/many.py
      - ${code}/report/plain.py
      - ${code}/report/questions.py
      - ${code}/report/readings.py
      - ${code}/report/repeat.py
      - ${code}/report/scanner.py
      - ${code}/report/scanner_figures.py
      - ${code}/report/scanner_words.py
      - ${code}/report/second.py
      - ${code}/report/second_tables.py
      - ${code}/report/style.py
      - ${code}/report/terms.py
      - ${code}/report/text.py
      - ${code}/result.py
      - ${code}/rules.py
      - ${code}/verdict.py
      - ${study}/aggregate.py
      - ${study}/figures_signature.py
      - ${study}/figures_style.py
      - ${study}/findings.py
      - ${study}/problems.py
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
