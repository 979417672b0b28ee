"""The main job on real ESC-50, with no features cached and no kernels compiled."""

import tempfile

from benchmarks.timing import measure_command, print_comparison

with tempfile.TemporaryDirectory() as directory:
    empty_caches = {
        "AUDIOFEW_CACHE": f"{directory}/cache",
        "NUMBA_CACHE_DIR": f"{directory}/kernels",
    }
    duration, _, megabytes = measure_command(
        "fit", "--config=proto_ha", f"--output={directory}/run", **empty_caches
    )
print_comparison(f"audiofew fit --config proto_ha, in {megabytes:,.0f} MB", duration)
