"""Whole commands: the help, scoring, a report on 100 runs, and what a sweep adds to its runs."""

import shutil
import tempfile
from pathlib import Path

from audiofew.experiment import results
from benchmarks.timing import measure_command, print_comparison

print_comparison("audiofew --help", min(measure_command("--help") for _ in range(5)).seconds)

with tempfile.TemporaryDirectory() as name:
    directory = Path(name)
    for event_count in 10_000, 100_000:
        table = directory / f"{event_count}.csv"
        rows = (f"site{i // 10}/x.wav,{i % 10},{i % 10}.002,click\n" for i in range(event_count))
        table.write_text("file,start,end,label\n" + "".join(rows))
        title = f"Scoring {event_count:,} events in {event_count // 10:,} recordings of one name"
        print_comparison(title, measure_command("score", table, table).seconds)

    (directory / "sweep.yaml").write_text("configs: [quickstart]")
    short_run = "--trainer.max_epochs=2", "--data.episodes_per_epoch=1", "--data.test_episodes=100"
    sweep = "sweep", directory / "sweep.yaml", "--output", directory / "sweep", *short_run
    measure_command(*sweep)
    # A finished sweep plans its jobs and checks their inputs, but runs none.
    print_comparison("A sweep's own time, besides its runs", measure_command(*sweep).seconds)

    run_directory = directory / "sweep/quickstart/seed0"
    run = results.read_results(run_directory / results.RESULTS_FILE)
    for number in range(100):
        copy_directory = directory / "runs" / str(number)
        results.write_results(
            copy_directory, run | {"name": f"variant {number % 10}", "seed": number // 10}
        )
        shutil.copy(run_directory / results.ATTENTION_FILE, copy_directory)
    print_comparison(
        "A report on 100 runs, in all formats",
        measure_command("report", directory / "runs").seconds,
    )
