seed: 0
source:
  images: data/phantoms
  labels: null
  grade_column: null
  visit: null
  project: null
  max_grade: 4
  phantom_subjects: 120
split:
  validation: 0.1
  test: 0.5
  own: false
  disjoint: false
  positive_share: null
reference:
  cut: 2
conditions:
  annotation:
    cut: 1
  acquisition:
    blur: 1.4
    contrast: 0.7
model: frozen
domain_model: same
weights: null
tune:
  trials: 1
frozen:
  weight_decay: 1.0
  balanced: false
finetune:
  learning_rate: 0.0001
  weight_decay: 0.0001
  balanced: false
  max_epochs: 30
  patience: 7
  min_gain: 0.0001
  batch_size: 16
threshold: 0.5
synthetic:
  rows: 300
sweeps:
  rows: 5000
  repeats: 5
