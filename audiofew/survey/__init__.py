"""From detections to a result: review decisions, precision estimates and activity tables.

`decisions` stores a reviewer's verdicts, and `pages` collects them through editable tables.
`selection` chooses what to review for a refit, and `sampling` what to review for `precision`.
`activity` counts events by the times that `recordings` reads.
"""
