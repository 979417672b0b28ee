"""Saves a W&B workspace that compares the attention variants.

    audiofew sweep attention --output runs/attention --wandb ENTITY/PROJECT
    python experiments/wandb/dashboard.py ENTITY/PROJECT

It needs audiofew's [dashboard] extra.
"""

import sys

import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as ws

SETTINGS = "5way_1shot", "5way_5shot", "10way_1shot", "10way_5shot"
FILTERS = {"JobType": "run", "evaluation": "inductive"}


def create_dashboard(entity: str, project: str) -> ws.Workspace:
    """Runs are grouped by variant, so each bar and line is a mean over seeds with its error."""
    aggregation = {"groupby_aggfunc": "mean", "groupby_rangefunc": "stderr"}
    sections = {
        "Validation, which ranks the variants": [
            panels.BarPlot(
                title="Chosen checkpoint", metrics=["validation/accuracy"], **aggregation
            ),
            *(
                panels.LinePlot(title=metric, x="trainer/global_step", y=[metric], **aggregation)
                for metric in ("validation/accuracy", "train/loss")
            ),
        ],
        "Test": [panels.BarPlot(title=s, metrics=[f"test/{s}"], **aggregation) for s in SETTINGS],
        "Plots": [panels.MediaBrowser(media_keys=[key]) for key in ("attention", "confusion")],
    }
    return ws.Workspace(
        entity=entity,
        project=project,
        name="Attention variants",
        sections=[
            ws.Section(name=name, panels=items, is_open=True) for name, items in sections.items()
        ],
        runset_settings=ws.RunsetSettings(
            filters=ws.And(
                ws.Metric("JobType") == FILTERS["JobType"],
                ws.Config("evaluation") == FILTERS["evaluation"],
            ),
            groupby=[ws.Config("variant")],
        ),
    )


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1].count("/") != 1:
        sys.exit(__doc__)
    print(create_dashboard(*sys.argv[1].split("/")).save().url)
