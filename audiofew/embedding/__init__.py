"""Embedders, which map waveforms to vectors, and the bundled encoder."""
