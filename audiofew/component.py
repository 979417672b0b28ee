"""The base class of the modules that a model is assembled from."""

import inspect
import json
import os
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import nn

from audiofew.errors import InputError

LIBRARY_PACKAGES = {"audiofew", "torch", "pytorch_lightning", "lightning_fabric", "builtins", "abc"}


class Component(nn.Module):
    """A module that records its constructor arguments, so that a description can rebuild it.

    Rebuilding looks up the class name in a registry of the defined subclasses, and never imports.
    A file can therefore only instantiate built-in components and those that the user has imported.
    """

    _registry: ClassVar[dict[str, type["Component"]]] = {}
    _init_args: tuple[Any, ...]
    _init_kwargs: dict[str, Any]

    def __init_subclass__(cls) -> None:
        name = get_stable_name(cls)
        # torch.export defines proxy subclasses that have the name of their base class.
        if Component._registry.get(name) not in cls.__mro__:
            Component._registry[name] = cls

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        component = super().__new__(cls)
        component.__dict__.update(_init_args=args, _init_kwargs=kwargs)
        return component

    def __init__(self) -> None:
        super().__init__()

    def register_fitted_buffer(self, name: str, *row_shape: int) -> None:
        """Add a buffer that has no rows until it is fitted or loaded, to keep checkpoints small."""
        self.register_buffer(name, torch.empty(0, *row_shape))
        self.register_load_state_dict_pre_hook(partial(_resize_fitted_buffer, name))

    def describe(self) -> dict[str, Any]:
        """Return the class name and all constructor arguments, including defaults, as JSON values.

        An argument that is listed by `find_unserializable_arguments` is replaced by its `repr`.
        """
        arguments = _add_defaults(type(self), self._get_passed_arguments())
        encoded = {
            name: _convert_to_json(value) if _is_serializable(value) else repr(value)
            for name, value in arguments.items()
        }
        return {"name": get_stable_name(type(self)), **encoded}

    def find_unserializable_arguments(self) -> list[str]:
        """Return the names of the arguments that `rebuild` cannot restore, such as modules."""
        arguments = self._get_passed_arguments()
        return [name for name, value in arguments.items() if not _is_serializable(value)]

    def _get_passed_arguments(self) -> dict[str, Any]:
        signature = _get_init_signature(type(self))
        bound = signature.bind(*self._init_args, **self._init_kwargs)
        arguments = {}
        for name, value in bound.arguments.items():
            parameter = signature.parameters[name]
            if parameter.kind is parameter.VAR_KEYWORD:
                arguments.update(value)
            elif value is not parameter.default:
                arguments[name] = value
        return arguments

    @classmethod
    def redact_description(cls, description: dict[str, Any]) -> dict[str, Any]:
        """Return `description` without private data, such as absolute paths."""
        return description

    @classmethod
    def rebuild(cls, description: dict[str, Any]) -> Self:
        """Create a component from the result of `describe`.

        Raises:
            InputError: The description names no defined subclass of `cls`.
        """
        arguments = dict(description)
        name = arguments.pop("name")
        component_class = Component._registry.get(name)
        if component_class is None or not issubclass(component_class, cls):
            raise InputError(
                f"The model uses {name}, which is not part of audiofew. If you trust that class, "
                "name it in your own config or options, or import it first."
            )
        return component_class.from_saved_arguments(arguments)

    @classmethod
    def from_saved_arguments(cls, arguments: dict[str, Any]) -> Self:
        """Create the component from constructor arguments that were read from a file."""
        positional_arguments = []
        keyword_arguments = dict(arguments)
        parameters = _get_init_signature(cls).parameters.values()
        if any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters):
            for parameter in parameters:
                if parameter.kind is parameter.VAR_POSITIONAL:
                    positional_arguments += keyword_arguments.pop(parameter.name, [])
                    break
                positional_arguments.append(keyword_arguments.pop(parameter.name))
        return cls(*positional_arguments, **keyword_arguments)


def complete_description(description: dict[str, Any]) -> dict[str, Any]:
    """Return a saved description as `describe` would give it now, for comparing the two.

    Arguments that were added since it was saved get their defaults, which keep the old behavior.
    """
    arguments = dict(description)
    name = arguments.pop("name")
    component_class = Component._registry.get(name)
    if component_class is None:
        return description
    for parameter in _get_init_signature(component_class).parameters.values():
        if (
            parameter.kind is parameter.VAR_KEYWORD
        ):  # format 1 nests these under the parameter's name
            arguments |= arguments.pop(parameter.name, {})
    arguments = _convert_to_json(_add_defaults(component_class, arguments))
    return component_class.redact_description({"name": name, **arguments})


def _get_init_signature(component_class: type[Component]) -> inspect.Signature:
    return inspect.signature(partial(component_class.__init__, None))  # type: ignore[arg-type]


def _add_defaults(component_class: type[Component], arguments: dict[str, Any]) -> dict[str, Any]:
    """Add the serializable defaults to `arguments`, and order them as in the signature."""
    completed = {}
    for name, parameter in _get_init_signature(component_class).parameters.items():
        if name in arguments:
            completed[name] = arguments[name]
        elif parameter.default is not parameter.empty and _is_serializable(parameter.default):
            completed[name] = parameter.default
    return completed | arguments


def _convert_to_json(value: Any) -> Any:
    def convert_scalar(scalar: object) -> object:
        if isinstance(scalar, np.generic):
            return scalar.item()
        return os.fspath(scalar)  # type: ignore[call-overload]

    return json.loads(json.dumps(value, default=convert_scalar))


def _is_serializable(value: Any) -> bool:
    try:
        _convert_to_json(value)
    except (TypeError, ValueError):
        return False
    return True


def _resize_fitted_buffer(
    name: str, module: nn.Module, state_dict: dict[str, Any], prefix: str, *_: Any
) -> None:
    if prefix + name in state_dict:
        buffer = module.get_buffer(name)
        row_count = len(state_dict[prefix + name])
        setattr(module, name, buffer.new_empty(row_count, *buffer.shape[1:]))


def require_positive(section: str | None, **values: float) -> None:
    """Raise an `InputError` unless all `values`, arguments of `model.<section>`, are above 0.

    `section` is None for the model's own arguments.
    """
    prefix = f"model.{section}" if section else "model"
    for name, value in values.items():
        if not value > 0:
            message = f"{name}={value} is invalid: it must be above 0."
            raise InputError(message, parameter=f"{prefix}.{name}")


def require_non_negative(section: str, **values: float) -> None:
    """Raise an `InputError` unless all `values`, arguments of `model.<section>`, are at least 0."""
    for name, value in values.items():
        if not value >= 0:
            message = f"{name}={value} is invalid: it must be at least 0."
            raise InputError(message, parameter=f"model.{section}.{name}")


def require_choice(section: str, name: str, value: object, choices: Sequence[object]) -> None:
    """Raise an `InputError` unless `value`, an argument of `model.<section>`, is in `choices`."""
    if value not in choices:
        message = f"{name}={value} is invalid: it must be {' or '.join(map(str, choices))}."
        raise InputError(message, parameter=f"model.{section}.{name}")


def is_built_in(object_class: type) -> bool:
    """Return whether audiofew defines `object_class`."""
    return _get_package_name(object_class.__module__) == "audiofew"


def get_stable_name(object_class: type) -> str:
    """Return a class's qualified name. A built-in class's module may move, so it is omitted."""
    if is_built_in(object_class):
        return object_class.__name__
    return f"{object_class.__module__}.{object_class.__qualname__}"


def find_user_sources(*instances: object) -> list[Path]:
    """Return the user's source files on which `instances` may depend.

    These are the files that define their classes and base classes, and the other imported modules
    under the same directories.
    """
    module_names = {
        base.__module__
        for instance in instances
        for base in type(instance).__mro__
        if _get_package_name(base.__module__) not in LIBRARY_PACKAGES
    }
    if not module_names:
        return []
    module_paths = {
        name: Path(file)
        for name, module in list(sys.modules.items())
        if _get_package_name(name) not in LIBRARY_PACKAGES
        and (file := getattr(module, "__dict__", {}).get("__file__"))
    }
    defining_paths = {module_paths[name] for name in module_names if name in module_paths}
    directories = {path.parent for path in defining_paths}
    sibling_paths = {
        path
        for path in module_paths.values()
        if directories & set(path.parents)
        and not str(path).startswith((sys.prefix, sys.base_prefix))
    }
    return sorted(path for path in defining_paths | sibling_paths if path.is_file())


def _get_package_name(module_name: str) -> str:
    return module_name.partition(".")[0]
