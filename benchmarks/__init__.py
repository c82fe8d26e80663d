"""Time bayeschoice beside other Bayesian software: python -m benchmarks --help."""
