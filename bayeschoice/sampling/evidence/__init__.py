"""The marginal likelihood of a model, and the comparison of models by it."""
