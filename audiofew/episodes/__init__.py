"""Sampling and scoring of few-shot episodes."""
