"""Loads the policies of a Python file or module that the user has named."""

import importlib
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from nicsim._core import InputError
from nicsim.core.policy_adapter import describe


def load_plugin(name: str) -> Mapping[str, Any]:
    """Its `POLICIES`. A name that ends in .py or has a slash is a file's."""
    is_file = name.endswith(".py") or os.sep in name
    try:
        source = Path(name).read_bytes() if is_file else None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None
    try:
        module = importlib.import_module(name) if source is None else _run(source, name)
    except BaseException as error:
        if (fault := describe(error)) is None:
            raise
        if isinstance(error, ModuleNotFoundError) and error.name == name.partition(".")[0]:
            raise InputError(f"{name}: no such module; a file's name must end in .py") from None
        raise InputError(f"{name}: {fault}") from error
    policies = getattr(module, "POLICIES", None)
    if not isinstance(policies, Mapping) or not policies:
        raise InputError(f'{name}: a plugin must name its classes: POLICIES = {{"mine": Mine}}')
    return policies


def _run(source: bytes, path: str) -> ModuleType:
    """The module does not stay importable, so its classes are pickled with their code."""
    module = ModuleType(f"nicsim_plugin_{Path(path).stem.replace('.', '_')}")
    module.__file__ = str(Path(path).absolute())
    sys.modules[module.__name__] = module  # Dataclasses look for it as they are defined.
    try:
        exec(compile(source, module.__file__, "exec", dont_inherit=True), vars(module))
    finally:
        sys.modules.pop(module.__name__, None)
    return module
