"""Lightning's command line, with named configs and with checkpoints that are safe to open."""

import json
import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from jsonargparse import ArgumentError
from pytorch_lightning.cli import LightningArgumentParser, LightningCLI

from audiofew.cli import create_parser
from audiofew.cli.config_merging import mark_classes_to_keep_options
from audiofew.cli.terminal import escape_control_characters
from audiofew.datamodules import AudioDataModule
from audiofew.datamodules.base import SEED_LIMIT
from audiofew.errors import InputError
from audiofew.experiment import configs
from audiofew.experiment.summary import summarize_run
from audiofew.models import BaseTask
from audiofew.models.checkpoint import read_checkpoint
from audiofew.training import stored_config
from audiofew.training.request import RunOutcome, RunRequest
from audiofew.utils.process import retain_freed_memory

TRAINER_DEFAULTS = {
    "max_epochs": 10,
    "default_root_dir": "runs",
    "devices": 1,
    "logger": False,
    "enable_progress_bar": False,  # Lightning's writes to stdout, which is reserved for results
    "enable_model_summary": False,
    "num_sanity_val_steps": 0,
    "log_every_n_steps": 10,
}
RUN_OPTIONS = {
    "--ckpt_path": "A checkpoint. Its config supplies the defaults of all other options.",
    "--name": "The run's name in reports; by default its method's.",
    "--output": "The run's directory, instead of a new one. A run that was stopped there resumes.",
    "--wandb": "Send the run to this Weights & Biases [ENTITY/]PROJECT.",
}
ERROR_REWRITES = {  # of the parser's messages, which describe its type resolution
    r"Expected a path but .*? invalid": "",
    r"Expected type: .*? Subtype errors: .*?: (?=Problem|Expected)": "",
    r"Expected a dot import path string: (\S+)": r"\1 is neither a built-in class nor MODULE.CLASS.",
    r"Problem with given class_path '(?:[\w.]*\.)?(\w+)':": r"\1:",
    r"\b(?:audiofew|pytorch_lightning)(?:\.[a-z_]+)*\.(?=[A-Z])": "",
    r"Source: .*": "",
}
INAPPLICABLE_WARNINGS = (  # of Lightning
    ".*does not have many workers",
    ".*The `srun` command is available",
    ".*number of training batches",
    ".*isinstance\\(treespec, LeafSpec\\)",
    ".*it is recommended to use `Trainer\\(devices=1",
    ".*in eval mode at the start of training",  # a frozen encoder
    ".*Total length of `list` across ranks is zero",  # no validation split
)


@contextmanager
def configure_process() -> Iterator[None]:
    """Tune the allocator, and silence Lightning's tips and inapplicable warnings in the block."""
    retain_freed_memory()
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    previous_levels = {logger: logger.level for logger in loggers}
    with warnings.catch_warnings():
        for message in INAPPLICABLE_WARNINGS:
            warnings.filterwarnings("ignore", message)
        for logger in loggers:
            logger.setLevel(logging.WARNING)
        try:
            yield
        finally:
            for logger, level in previous_levels.items():
                logger.setLevel(level)


def print_outcome(outcome: RunOutcome | None) -> None:
    if outcome:
        location = "Saved in" if outcome.is_new else "Finished earlier, in"
        text = f"{summarize_run(outcome.results)}\n{location} {outcome.directory}"
        print(escape_control_characters(text, keep="\n"))


def parse_request(command: str, arguments: list[str]) -> RunRequest:
    """Parse the arguments of `fit`, `validate` or `test`, and create the model and the data."""
    try:
        return TrainingCLI(command, arguments).create_request()
    except ArgumentError as error:
        raise _create_usage_error(str(error)) from None


class TrainingCLI(LightningCLI):
    """Parses and instantiates, but leaves the Trainer to `audiofew.training`."""

    def __init__(self, command: str, arguments: list[str]) -> None:
        self.command = command
        self.checkpoint_metadata: dict[str, Any] | None = None
        self.inherited_options: set[str] = set()
        template = create_parser(command)
        super().__init__(
            BaseTask,
            AudioDataModule,
            save_config_callback=None,
            trainer_defaults=TRAINER_DEFAULTS,
            seed_everything_default=0,
            parser_kwargs={
                "prog": template.prog,
                "description": template.description,
                "exit_on_error": False,
            },
            subclass_mode_model=True,
            subclass_mode_data=True,
            args=arguments,
            run=False,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
        )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        for option, description in RUN_OPTIONS.items():
            parser.add_argument(option, type=str | None, help=description)
        if self.command == "fit":
            description = "End by testing. Turn it off while developing."
            parser.add_argument("--test", type=bool, default=True, help=description)
            description = "Start from the encoder and pooling in a run's model.safetensors."
            parser.add_argument("--init_from", type=str | None, help=description)

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        arguments, user_options = configs.resolve_arguments(args)
        named_classes = stored_config.collect_named_classes(user_options)
        if named_classes:
            sys.path.append(os.getcwd())  # last, so that the user's modules shadow nothing
        checkpoint_paths = [
            value for option, value in user_options if option == "ckpt_path" and value
        ]
        checkpoint_path = checkpoint_paths[-1] if checkpoint_paths else None
        if checkpoint_path:
            metadata = self.checkpoint_metadata = read_checkpoint(checkpoint_path)["audiofew"]
            if "config" in metadata:
                path = Path(checkpoint_path)
                defaults = stored_config.sanitize_config(metadata["config"], named_classes, path)
                arguments = ["--config", json.dumps(defaults), *arguments]
                user_names = {option.replace(".init_args", "") for option, _ in user_options}
                self.inherited_options = configs.flatten_config(defaults).keys() - user_names
        self.config = parser.parse_args(mark_classes_to_keep_options(arguments))
        if self.config.ckpt_path and self.config.ckpt_path != checkpoint_path:
            raise InputError("Spell --ckpt_path in full.")
        if not self.config.data:
            raise _create_usage_error("No data is named.")
        seed = self.config.seed_everything
        if seed is False or not 0 <= seed < SEED_LIMIT:
            raise InputError("--seed_everything must be true, or an integer from 0 to 2^32 - 1.")

    def instantiate_classes(self) -> None:
        try:
            self.config_init = self.parser.instantiate(self.config)
        except ValueError as error:  # the parser wraps what a constructor raises
            cause: BaseException | None = error
            while cause and not isinstance(cause, InputError):
                cause = cause.__cause__
            if cause is None:
                raise
            raise cause from None

    def create_request(self) -> RunRequest:
        text = self.parser.dump(self.config, skip_unset=False, skip_validation=True)
        config = stored_config.shorten_class_paths(yaml.safe_load(text))
        output, checkpoint_path = self.config.output, self.config.ckpt_path
        initial_model_path = self.config.get("init_from")
        self.config_init.data.seed = self.config.seed_everything
        return RunRequest(
            model=self.config_init.model,
            data=self.config_init.data,
            config=config | {"ckpt_path": None, "output": None},
            trainer_options=dict(vars(self.config_init.trainer)),
            output_directory=Path(output).expanduser() if output else None,
            checkpoint_path=Path(checkpoint_path) if checkpoint_path else None,
            initial_model_path=Path(initial_model_path).expanduser()
            if initial_model_path
            else None,
            checkpoint_metadata=self.checkpoint_metadata,
            inherited_options=self.inherited_options,
        )


def _create_usage_error(message: str) -> InputError:
    """Reduce the parser's nested message to the option and the innermost cause, and add the remedy."""
    *sections, cause = re.split(r'Parser key "([^"]+)":', " ".join(message.split()))
    for pattern, replacement in ERROR_REWRITES.items():
        cause = re.sub(pattern, replacement, cause)
    prefix = f"--{'.'.join(sections[1::2])}: " if sections else ""
    remedy = "Start from --config NAME (see `audiofew configs`). --print_config shows every option."
    return InputError(f"{prefix}{' '.join(cause.replace(' - ', ' ').split())}\n{remedy}")
