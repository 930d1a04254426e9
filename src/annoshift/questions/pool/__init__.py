"""`pool`: which way of training on both sites predicts the labels of A best."""
