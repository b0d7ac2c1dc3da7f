"""ONNX Runtime's settings. Programs set many of them, and few mean anything to a compiler."""

import enum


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
    def __setattr__(self, name: str, value: object) -> None:
        """Tells type checkers that any setting may be assigned."""
        super().__setattr__(name, value)


class SessionOptions(_Settings):
    """The thread count and fixed sizes matter. Other settings are accepted, and have no effect."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    execution_mode = ExecutionMode.ORT_SEQUENTIAL
    graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL

    def __init__(self) -> None:
        self._dims: dict[str, int] = {}

    def add_free_dimension_override_by_name(self, name: str, size: int, /) -> None:
        self._dims[name] = size

    def add_session_config_entry(self, key: str, value: str, /) -> None:
        pass


class RunOptions(_Settings):
    """Accepts any setting, with no effect."""

    def add_run_config_entry(self, key: str, value: str, /) -> None:
        pass


def get_available_providers() -> list[str]:
    return ["CPUExecutionProvider"]


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(severity: int, /) -> None:
    """Stickle keeps no log."""
