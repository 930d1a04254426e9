# docs/study.md describes every key.
schema: 1                # the version of this file's format
seed: 0

source:
  images: data/phantoms  # a folder of graded radiographs; this one stands for synthetic phantoms
  labels: null           # a manifest or an OAI label file, where sub-folders don't give the grades
  grade_column: null
  visit: null
  project: null
  max_grade: 4
  phantom_subjects: 1500

split:
  validation: 0.15
  test: 0.15
  own: false             # take the source's own train, val and test
  disjoint: false        # give A and B different subjects
  positive_share: null   # thin A's positives to this share; the thesis had 0.08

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

model: frozen            # or finetune
domain_model: same       # or frozen, to fine-tune only the task models
weights: null            # a local copy of the pinned ResNet-18 weights

tune:
  trials: 8              # 0 trains with the values below

frozen:
  weight_decay: 0.1
  balanced: false

finetune:
  learning_rate: 0.0001
  weight_decay: 0.0001
  balanced: false
  max_epochs: 30
  patience: 7
  min_gain: 0.0001
  batch_size: 16

threshold: 0.5           # a prediction is positive from this probability up

synthetic:
  rows: 5000

sweeps:
  rows: 5000
  repeats: 5
