# The study's parameters, at their defaults. -P KEY=VALUE changes one for a run; see docs/study.md.
schema: 1                # the version of this file's format; it may be left out
seed: 0                  # of the phantoms, splits, searches, training and synthetic data

source:
  images: data/phantoms  # a folder of graded radiographs; this one stands for synthetic phantoms
  labels: null           # a manifest or an OAI label file, where sub-folders don't give the grades
  grade_column: null     # its column of grades, where that isn't grade, kl or xrkl
  visit: null            # which OAI visit to use, such as V00; the study asks if several could be meant
  project: null          # which OAI reading projects, such as 15,37: the first that read a joint counts
  max_grade: 4           # a higher grade fails validation
  phantom_subjects: 1500 # each has two joints

split:
  validation: 0.15       # shares of the subjects
  test: 0.15
  own: false             # take the source's own train, val and test
  disjoint: false        # give A and B half of the subjects each, and cross-fit the frozen model
  positive_share: null   # drop positives at random until A has this share; the thesis had 0.08

reference:               # domain A
  cut: 2                 # positive from this grade up

conditions:              # domain B. Each may set cut, drop_grades, drop_share, blur, contrast and harmonise
  no_shift: {}
  annotation:
    cut: 1
  prevalence:
    drop_grades: [0]
    drop_share: 0.8
  acquisition:
    blur: 1.4
    contrast: 0.7
  prevalence_and_annotation:
    cut: 1
    drop_grades: [0]
    drop_share: 0.8
  acquisition_corrected:
    blur: 1.4
    contrast: 0.7
    harmonise: true      # estimate the difference from the images, correct it, and diagnose again
  acquisition_and_annotation:
    cut: 1
    blur: 1.4
    contrast: 0.7
    harmonise: true
  acquisition_and_prevalence:
    drop_grades: [0]
    drop_share: 0.8
    blur: 1.4
    contrast: 0.7
    harmonise: true

model: frozen            # a logistic head on the embedding; or finetune, to train the whole network
domain_model: same       # or frozen, to fine-tune only the task models
weights: null            # a local copy of the pinned ResNet-18 weights, for use offline

tune:
  trials: 8              # for each model; 0 trains with the values below

frozen:
  weight_decay: 0.1      # the head's L2 penalty
  balanced: false        # whether the classes weigh equally

finetune:                # by AdamW and cross-entropy
  learning_rate: 0.0001
  weight_decay: 0.0001
  balanced: false
  max_epochs: 30
  patience: 7            # stop after so many epochs without a new best, which is the epoch that is kept
  min_gain: 0.0001       # of validation AUROC, for an epoch to be the new best
  batch_size: 16

threshold: 0.5           # a prediction is positive from this probability up. Accuracy and net direction depend on it

synthetic:
  rows: 5000             # a side

sweeps:
  rows: 5000             # a side
  repeats: 5             # runs at each point
