"""The code that `MergeSOMClassifier` and `MergeSOMRegressor` share."""
