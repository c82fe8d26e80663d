"""PyTensor graphs, evaluated in batches with NumPy and without compiling."""
