"""The machine's peak arithmetic throughput: one large fp32 matrix product on all cores."""

import torch

from benchmarks.timing import measure_seconds

MATRIX_SIZE = 3072

matrix = torch.randn(MATRIX_SIZE, MATRIX_SIZE)
operation_count = 2 * MATRIX_SIZE**3
print(
    f"\nPeak throughput: {operation_count / measure_seconds(lambda: matrix @ matrix) / 1e9:.0f} GFLOP/s"
)
