"""Recognises a user's own sounds, in clips and in long recordings, without training."""
