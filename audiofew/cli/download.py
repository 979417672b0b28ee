"""`audiofew download`."""

from importlib import import_module

from audiofew.cli import create_parser

DATASETS = {
    "esc50": "esc50.ESC50",
    "esc10": "esc50.ESC10",
    "tut2016": "noise.TUTScenes2016",
    "fsd50k": "env_fsd50k.EnvFSD50K",
    "urbansound8k": "urbansound8k.UrbanSound8K",
    "dcase2018": "dcase.DCASE2018",
    "dcase2019": "dcase.DCASE2019",
    "nsynth": "nsynth.NSynth",
    "fsdkaggle2018": "fsdkaggle2018.FSDKaggle2018",
    "speechcommands": "speech_commands.SpeechCommands",
}


def run(arguments: list[str]) -> None:
    parser = create_parser("download")
    parser.add_argument("dataset", choices=DATASETS, type=_normalize_name)
    parser.add_argument("--root", help="its directory (default: under $AUDIOFEW_DATA)")
    options = parser.parse_args(arguments)
    module_name, class_name = DATASETS[options.dataset].split(".")
    module = import_module(f"audiofew.datasets.{module_name}")
    dataset = getattr(module, class_name)(options.root)
    dataset.prepare()
    dataset.check_complete()
    print(f"{dataset.name} is in {dataset.root}")


def _normalize_name(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")
