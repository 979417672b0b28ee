"""Plain torch modules: encoders, poolings, heads, and the `Chain` that composes them."""
