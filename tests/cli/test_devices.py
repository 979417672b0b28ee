"""Two CPU processes on loopback, and mixed precision."""

import json
import math
from pathlib import Path

import pytest
from helpers import SHORT_RUN, TINY, get_metrics, read_results, run_cli, run_fit, run_process

RECORDER_SOURCE = """
import json
from pytorch_lightning import Callback

class BatchRecorder(Callback):
    def on_train_batch_start(self, trainer, model, batch, index):
        with open(f"rank{trainer.global_rank}.txt", "a") as log:
            print(json.dumps(batch.power.sum().item()), file=log)
"""


def test_two_ranks_sample_distinct_episodes_and_test_like_one(monkeypatch, tmp_path):
    monkeypatch.setenv("AUDIOFEW_CACHE", str(tmp_path / "cache"))
    Path("recorder.py").write_text(RECORDER_SOURCE)
    options = "--trainer.max_epochs=2", "--data.episodes_per_epoch=4", "--data.seconds=4"
    process = run_process(
        "fit", *TINY, *options, "--trainer.devices=2", "--trainer.callbacks=recorder.BatchRecorder"
    )
    (directory,) = Path("runs").iterdir()
    ranks = [
        [json.loads(line) for line in Path(f"rank{r}.txt").read_text().split()] for r in (0, 1)
    ]
    assert len(ranks[0]) == len(ranks[1]) == 4
    assert len({*ranks[0], *ranks[1]}) == 8
    assert process.stderr.count("Computing features") == process.stdout.count("Saved in") == 1

    results = read_results(directory)
    assert results["machine"]["devices"] == 2
    assert sum(map(sum, results["confusion"]["test"]["counts"])) == 40 * 5
    run_cli(
        "test", "--ckpt_path", directory / "checkpoints/best.ckpt", *SHORT_RUN[:2], "--output=one"
    )
    assert read_results("one")["test"] == get_metrics(results)["test"]


@pytest.mark.parametrize(
    "head",
    ["Prototypes", "InstanceAttention", "Siamese", "Matching", "Relation", "SimilarityEmbedding"],
)
def test_mixed_precision_works_with_every_head(head):
    results = run_fit(
        *TINY,
        f"--model.head={head}",
        "--trainer.precision=bf16-mixed",
        "--trainer.gradient_clip_val=1",
    )
    assert results["machine"]["precision"] == "bf16-mixed"
    assert math.isfinite(results["history"][0]["loss"])
    assert results["test"]["5way_5shot"]["accuracy"] > 0
