"""Finding, decoding, mixing and dating recordings."""
