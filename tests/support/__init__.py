"""The NumPy reference, Hypothesis strategies and clusters that the tests share."""
