"""Finds events in recordings and streams, with one detector per class.

Audio becomes `frames` at the class's resolution. A `proposer` scores candidate `intervals`,
`suppression` keeps the best, and a `verifier` gathers the evidence that `calibration` turns into a
probability. `sustained` finds the steady sounds that the noise floor absorbs.
"""
