"""Weights & Biases, with the real client offline."""

import json
import runpy
import socket
import struct
from pathlib import Path
from typing import NamedTuple

import pytest
import wandb
import yaml
from helpers import ROOT, TINY, TINY_DATA, get_error_message, read_results, run_cli, run_fit
from wandb.proto.wandb_internal_pb2 import Record

VARIANTS = "Proto-HA", "Proto-FA", "Proto-IA", "Proto-Net"
BLOCK_SIZE, HEADER_SIZE, FULL_RECORD, LAST_FRAGMENT = 2**15, 7, 1, 4


class OfflineRun(NamedTuple):
    record: object
    config: dict
    history: dict
    files: Path


def read_offline_run(directory):
    """Read the one offline run in `directory`, whose file is a LevelDB log of protobuf records."""
    (path,) = Path(directory).glob("wandb/offline-run-*/*.wandb")
    content, position, payload, records = path.read_bytes(), HEADER_SIZE, b"", []
    while position < len(content):
        if (padding := -position % BLOCK_SIZE) < HEADER_SIZE:
            position += padding
        _, length, kind = struct.unpack_from("<IHB", content, position)
        position += HEADER_SIZE
        payload += content[position : position + length]
        position += length
        if kind in (FULL_RECORD, LAST_FRAGMENT):
            records.append(Record.FromString(payload))
            payload = b""
    run_record = next(record.run for record in records if record.HasField("run"))
    config = {item.key: json.loads(item.value_json) for item in run_record.config.update}
    history = {}
    for item in (item for record in records for item in record.history.item):
        history.setdefault(item.key or item.nested_key[0], []).append(json.loads(item.value_json))
    return OfflineRun(run_record, config, history, path.parent / "files")


@pytest.fixture(autouse=True)
def _close_client():
    yield
    wandb.teardown()


def run_sweep(*arguments):
    options = [option for option in TINY[1:] if option not in TINY_DATA]
    data = "--data=SyntheticDataModule", "--data.classes=50", "--data.clips=7", "--data.seconds=0.5"
    logging = "--wandb=sounds", "--trainer.log_every_n_steps=1"
    run_cli("sweep", "attention", "--output=out", *data, *options, *logging, *arguments)


@pytest.mark.filterwarnings("ignore:codecs.open", "ignore:Pydantic V1 style")  # inside wandb
@pytest.mark.usefixtures("started_jobs")
def test_attention_sweep_logs_everything_that_the_dashboard_names():
    run_sweep("--seeds", 0)
    runs = {name: read_offline_run(f"out/{name.lower()}/seed0") for name in VARIANTS}
    script = runpy.run_path(str(ROOT / "experiments/wandb/dashboard.py"))
    workspace = script["create_dashboard"]("someone", "sounds")
    assert "test/10way_5shot" in workspace._to_model().model_dump_json()

    keys = set()
    for panel in (panel for section in workspace.sections for panel in section.panels):
        panel_keys = [k for a in ("metrics", "y", "media_keys") for k in getattr(panel, a, [])]
        assert panel_keys, panel
        keys |= {*panel_keys, *([panel.x] if hasattr(panel, "x") else [])}
    assert len(keys) == 9
    settings = workspace.runset_settings
    for name, run in runs.items():
        has_attention = name in ("Proto-HA", "Proto-FA")
        assert keys - set(run.history) == (set() if has_attention else {"attention"})
        assert [run.config[key.name] for key in settings.groupby] == [name]
        fields = run.config | {"JobType": run.record.job_type}
        assert {key: fields[key] for key in script["FILTERS"]} == script["FILTERS"]

    summary = read_offline_run("out")
    assert summary.record.job_type == "summary"
    assert {"comparison", "accuracy", "learning_curves", "report"} < set(summary.history)
    comparison = next(summary.files.rglob("*.table.json")).read_text()
    assert all(name in comparison for name in VARIANTS)


@pytest.mark.usefixtures("started_jobs")
def test_sweep_logs_one_run_per_seed(monkeypatch):
    monkeypatch.setattr("audiofew.experiment.tracking.send_summary", lambda *_: None)
    Path("sweep.yaml").write_text("configs: {Proto-HA: proto_ha}\nseeds: [0, 1]")
    logging = "--wandb=sounds", "--trainer.log_every_n_steps=1"
    run_cli("sweep", "sweep.yaml", "--output=out", *logging, *TINY[1:])
    runs = [read_offline_run(f"out/proto-ha/seed{seed}") for seed in (0, 1)]
    assert len({run.record.run_id for run in runs}) == 2
    for seed, run in enumerate(runs):
        assert (run.record.project, run.record.run_group) == ("sounds", "Proto-HA")
        assert run.config["seed_everything"] == seed
        results = read_results(f"out/proto-ha/seed{seed}")
        assert run.history["test/5way_5shot"][-1] == results["test"]["5way_5shot"]["accuracy"]
        assert run.history["validation/accuracy"][-1] == pytest.approx(
            results["validation"]["2way_5shot"]["accuracy"]
        )
        assert len(run.history["train/loss"]) == 2
        assert len(list(run.files.rglob("*.png"))) == 2


def test_fit_writes_nothing_for_wandb_by_default(trained_run):
    assert not list(trained_run.rglob("*wandb*"))


def test_fit_fails_without_a_key_instead_of_prompting(monkeypatch, tmp_path):
    for name in ("WANDB_MODE", "WANDB_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("NETRC", str(tmp_path / "none"))
    with socket.socket() as unused_port:  # bound, so that nothing else can listen there
        unused_port.bind(("127.0.0.1", 0))
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{unused_port.getsockname()[1]}")
        assert "wandb login" in get_error_message("fit", *TINY, "--wandb=sounds")
    assert not Path("runs").exists()


def test_agent_command_logs_its_objective_from_validation():
    agent = yaml.safe_load((ROOT / "experiments/wandb/agent.yaml").read_text())
    parameters = [
        f"--{name}={p.get('min') or p['values'][0]}" for name, p in agent["parameters"].items()
    ]
    assert not run_fit(*agent["command"][2:-1], *parameters, *TINY[1:])["test"]
    assert agent["metric"]["name"].startswith("validation/")
    assert agent["metric"]["name"] in read_offline_run("run").history
