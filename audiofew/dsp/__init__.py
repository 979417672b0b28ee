"""Signal processing and linear algebra in NumPy, shared by inference and training."""
