"""ONNX Runtime's settings. Programs set many of them, and few mean anything to a compiler."""

import copy
import enum
from collections.abc import Mapping
from types import MappingProxyType

import numpy as np

from ._native import Error
from ._tensors import Array

__all__ = [
    "ExecutionMode",
    "GraphOptimizationLevel",
    "RunOptions",
    "SessionOptions",
    "disable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
]


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class _Settings:
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    _entries: Mapping[str, str] = MappingProxyType({})

    def _add_entry(self, key: str, value: str) -> None:
        self._entries = {**self._entries, key: value}

    def _get_entry(self, key: str) -> str:
        if key not in self._entries:
            raise Error(f"the options have no entry {key!r}")
        return self._entries[key]

    def __setattr__(self, name: str, value: object) -> None:
        """Tells type checkers that any setting may be assigned."""
        super().__setattr__(name, value)


class SessionOptions(_Settings):
    """The thread count and fixed sizes matter. Other settings are accepted, and have no effect."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    execution_mode = ExecutionMode.ORT_SEQUENTIAL
    graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_profiling: bool = False

    def __init__(self) -> None:
        self._dims: dict[str, int] = {}

    def add_free_dimension_override_by_name(self, name: str, size: int, /) -> None:
        self._dims[name] = size

    def add_session_config_entry(self, key: str, value: str, /) -> None:
        self._add_entry(key, value)

    def get_session_config_entry(self, key: str, /) -> str:
        return self._get_entry(key)


class RunOptions(_Settings):
    """`terminate` and the entry that shrinks arenas matter. Other settings have no effect."""

    @property
    def terminate(self) -> bool:
        """While this is true, calls with these options fail, even those that are under way."""
        return bool(self._stop_flag)

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._stop_flag[...] = bool(value)

    @property
    def _stop_flag(self) -> Array:
        """Running calls read this memory, so it is made once, whichever thread comes first."""
        flag: Array = vars(self).setdefault("_flag", np.zeros((), np.intc))
        return flag

    def __copy__(self) -> "RunOptions":
        """Each copy stops its own calls."""
        return copy.deepcopy(self)

    def add_run_config_entry(self, key: str, value: str, /) -> None:
        self._add_entry(key, value)

    def get_run_config_entry(self, key: str, /) -> str:
        return self._get_entry(key)


def shrinks_arenas(options: object) -> bool:
    """ONNX Runtime's own options are not asked, since they take longer to say no than a call."""
    key = "memory.enable_memory_arena_shrinkage"
    return isinstance(options, RunOptions) and key in options._entries


def get_available_providers() -> list[str]:
    return ["CPUExecutionProvider"]


def get_all_providers() -> list[str]:
    return get_available_providers()


def disable_telemetry_events() -> None:
    """Stickle sends none."""


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(severity: int, /) -> None:
    """Stickle keeps no log."""
