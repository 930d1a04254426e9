# Each stage lists the data, code and parameters that decide its outputs. One whose outputs persist keeps an index
# in data/made of what each was made from, and redoes only those that a change bears on. The index changes with
# anything upstream, so the next stage depends on it, and not on every earlier one.
vars:
  - run: python src/annoshift/study
    code: src/annoshift

stages:
  ingest:
    desc: Pack the source's images, or drawn phantoms, into one archive with a manifest.
    cmd: ${run} ingest
    deps:
      - ${source.images}
      - ${code}/read/images
      - ${code}/study/collection
      - ${code}/study/phantoms.py
      - ${code}/study/stages/ingest.py
    params: [seed, source]
    outs: [data/ingested]

  split:
    desc: Give each subject a split.
    cmd: ${run} split
    deps:
      - data/ingested
      - ${code}/study/stages/split.py
    params: [reference.cut, seed, split]
    outs: [data/splits.csv]

  variants:
    desc: Make domain A, and a domain B for each condition.
    cmd: ${run} variants
    deps:
      - data/ingested
      - data/splits.csv
      - ${code}/study/degrade.py
      - ${code}/study/stages/split.py
      - ${code}/study/stages/variants.py
    params: [conditions, reference.cut, seed]
    outs:
      - data/variants: {persist: true}
      - data/made/variants.json: {persist: true}

  validate:
    desc: Check the source, the splits and the variants with Great Expectations.
    cmd: ${run} validate
    deps:
      - data/made/variants.json
      - data/variants
      - ${code}/study/stages/validate.py
      - ${code}/study/stages/variants.py
      - ${code}/study/stages/split.py
    params: [conditions, reference.cut, source.max_grade, split.disjoint]
    outs: [data/checks/passed.txt, data/checks/runs.json, data/checks/validation.md]

  correct:
    desc: Where a condition asks for it, estimate how the scanners differ.
    cmd: ${run} correct
    deps:
      - data/checks/passed.txt
      - data/made/variants.json
      - data/variants
      - ${code}/core/scanner.py
      - ${code}/engine/models/folds.py
      - ${code}/inputs/image/scanner
      - ${code}/read/images/pixels.py
      - ${code}/study/problems.py
      - ${code}/study/stages/correct.py
    params: [conditions]
    outs:
      - results/corrections: {persist: true}
      - data/made/correct.json: {persist: true}

  embed:
    desc: The frozen network's features of the images, as they are and as corrected.
    cmd: ${run} embed
    deps:
      - data/made/correct.json
      - results/corrections
      - ${code}/inputs/image/embedding.py
      - ${code}/inputs/image/encoders.py
      - ${code}/inputs/image/networks.py
      - ${code}/inputs/image/resnet.py
      - ${code}/inputs/image/scanner/transforms.py
      - ${code}/inputs/image/weights.py
      - ${code}/inputs/image/winograd.py
      - ${code}/inputs/pretrained.py
      - ${code}/study/problems.py
      - ${code}/study/stages/embed.py
    outs:
      - data/features: {persist: true}
      - data/made/embed.json: {persist: true}

  tune:
    desc: Choose each distinct model's settings with Optuna.
    cmd: ${run} tune
    deps:
      - data/made/embed.json
      - ${code}/inputs/image/resnet.py
      - ${code}/inputs/image/weights.py
      - ${code}/inputs/image/scanner/transforms.py
      - ${code}/read/images/pixels.py
      - ${code}/stats/influence.py
      - ${code}/study/finetune.py
      - ${code}/study/heads.py
      - ${code}/study/learners.py
      - ${code}/study/problems.py
      - ${code}/study/stages/tune.py
    params: [domain_model, finetune, frozen, model, seed, tune]
    outs:
      - results/optuna: {persist: true}
      - results/tuning: {persist: true}
      - data/made/tune.json: {persist: true}

  train:
    desc: Train each distinct model, and predict the held-out rows.
    cmd: ${run} train
    deps:
      - data/made/tune.json
      - results/tuning
      - ${code}/inputs/image/resnet.py
      - ${code}/inputs/image/weights.py
      - ${code}/inputs/image/scanner/transforms.py
      - ${code}/stats/influence.py
      - ${code}/study/finetune.py
      - ${code}/study/heads.py
      - ${code}/study/learners.py
      - ${code}/study/problems.py
      - ${code}/study/serving.py
      - ${code}/study/stages/split.py
      - ${code}/study/stages/train.py
    params: [domain_model, finetune, frozen, model, seed, split.disjoint]
    outs:
      - models: {persist: true}
      - results/predictions: {persist: true}
      - results/training: {persist: true}
      - data/made/train.json: {persist: true}

  diagnose:
    desc: Log each condition's diagnostics to MLflow.
    cmd: ${run} diagnose
    deps:
      - data/made/train.json
      - results/predictions
      - results/training
      - ${code}/core
      - ${code}/engine
      - ${code}/inputs/image/scanner
      - ${code}/questions/diagnose/figures/scanner.py
      - ${code}/read/images/pixels.py
      - ${code}/report/figures
      - ${code}/stats
      - ${code}/study/diagnostics.py
      - ${code}/study/problems.py
      - ${code}/study/stages/diagnose.py
    params: [model, split.disjoint, threshold]
    outs:
      - results/diagnostics: {persist: true}
      - data/made/diagnose.json: {persist: true}

  pool:
    desc: Try five ways to train on both domains, in each condition.
    cmd: ${run} pool
    deps:
      - data/made/embed.json
      - ${code}/core
      - ${code}/engine
      - ${code}/inputs
      - ${code}/questions/align
      - ${code}/questions/diagnose
      - ${code}/questions/keywords.py
      - ${code}/questions/one_table.py
      - ${code}/questions/pool
      - ${code}/questions/question.py
      - ${code}/questions/reread
      - ${code}/stats
      - ${code}/study/problems.py
      - ${code}/study/stages/pool.py
      - ${code}/study/stages/split.py
    params: [seed, source.images, split.disjoint]
    outs:
      - results/pool: {persist: true}
      - data/made/pool.json: {persist: true}

  synthetic:
    desc: The thesis's seven synthetic scenarios.
    cmd: ${run} synthetic
    deps:
      - ${code}/core
      - ${code}/engine
      - ${code}/inputs
      - ${code}/questions/diagnose
      - ${code}/questions/keywords.py
      - ${code}/questions/pool/command.py
      - ${code}/questions/question.py
      - ${code}/report
      - ${code}/stats
      - ${code}/synthetic.py
      - ${code}/study/signature.py
      - ${code}/study/findings.py
      - ${code}/study/stages/synthetic.py
    params: [seed, synthetic]
    outs: [results/synthetic]

  sweeps:
    desc: Net direction and the labelling gap as B's threshold and mean move.
    cmd: ${run} sweeps
    deps:
      - ${code}/core
      - ${code}/engine
      - ${code}/inputs
      - ${code}/questions/diagnose
      - ${code}/questions/keywords.py
      - ${code}/stats
      - ${code}/synthetic.py
      - ${code}/study/signature.py
      - ${code}/study/stages/sweeps.py
    params: [seed, sweeps]
    outs: [results/sweeps]

  aggregate:
    desc: Turn the diagnostics in MLflow into verdicts, log those, and register the models.
    cmd: ${run} aggregate
    deps:
      - data/made/diagnose.json
      - data/made/pool.json
      - results/sweeps
      - results/synthetic
      - ${code}/core
      - ${code}/engine/verdict
      - ${code}/inputs/image/scanner
      - ${code}/questions/diagnose
      - ${code}/questions/pool/command.py
      - ${code}/questions/question.py
      - ${code}/read/images/pixels.py
      - ${code}/report
      - ${code}/study/diagnostics.py
      - ${code}/study/signature.py
      - ${code}/study/findings.py
      - ${code}/study/stages/aggregate.py
    params: [conditions, model, reference.cut, source.images, split, threshold]
    outs:
      - results/figures
      - results/plots
      - results/summary.md
      - results/verdicts.json
      - results/metrics.json: {cache: false}  # in git, so that `dvc metrics diff` works in a fresh clone
      - results/logged.txt: {cache: false}  # a clone lacks it, and so logs the study to its own store

metrics: [results/metrics.json]

plots:
  - results/figures
  - results/synthetic/signature.png
  - results/sweeps/threshold_and_mean.png
  - results/sweeps/combined.png
  - Net direction of A's model on B:
      template: bar_horizontal
      x: a_to_b_net_direction
      y: {results/plots/conditions.csv: condition}
  - Domain classifier accuracy:
      template: bar_horizontal
      x: domain_accuracy
      y: {results/plots/conditions.csv: condition}
  - Learning curve of A's model:
      x: step
      y: {results/plots/training_a.csv: [train_loss, val_loss]}
      y_label: cross-entropy
