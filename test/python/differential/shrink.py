"""Runs a drawn case through Stickle, and cuts a failing one down to what makes it fail."""

import multiprocessing
from dataclasses import replace

import numpy as np
import onnx
import onnx.printer
import pytest

import stickle
from oracle import assert_matches, compile_model

from .graph import TOLERANCE

TIMEOUT_SECONDS = 120


def compare_with_oracles(case):
    model = compile_model(case.model(), **case.setting.options)
    tolerance = TOLERANCE * case.setting.coarseness
    for run in case.runs:
        assert_matches(model.run(case.feed(run)), case.expected(run), tolerance)


def find_fault(case, compare=compare_with_oracles):
    """What goes wrong with the case, or None. A child process takes any crash or hang."""

    def attempt():
        try:
            compare(case)
        except (AssertionError, stickle.Error) as error:
            sender.send(f"{type(error).__name__}: {error}"[:2000])
        else:
            sender.send(None)

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=attempt)
    child.start()
    child.join(TIMEOUT_SECONDS)
    if child.is_alive():
        child.kill()
        return f"no answer after {TIMEOUT_SECONDS} s"
    return receiver.recv() if receiver.poll() else f"the process ended with {child.exitcode}"


def smaller_cases(case):
    """Cases with fewer nodes, outputs or runs, the boldest cuts first."""
    candidates = [replace(case, outputs=[value]) for value in case.computed if not value.is_private]
    candidates += [
        replace(case, outputs=[v for v in case.outputs if v is not o]) for o in case.outputs
    ]
    # One node defines all of its results, so none of several can become an input.
    inner = [v for v in case.computed if v not in case.outputs and len(v.node.output) == 1]
    candidates += [replace(case, cut=case.cut | {value}) for value in inner]
    candidates += [replace(case, runs=(run,)) for run in case.runs]
    return sorted((c for c in candidates if c.outputs and cost(c) < cost(case)), key=cost)


def cost(case):
    return len(case.computed), len(case.outputs), len(case.runs)


def shrink(case, fault, compare=compare_with_oracles):
    """A failing case from which no single cut fails too, and its fault."""
    for smaller in smaller_cases(case):
        if smaller_fault := find_fault(smaller, compare):
            return shrink(smaller, smaller_fault, compare)
    return case, fault


def save_reproducer(case, folder):
    """Writes the case's files, and returns it as text with the command that runs it."""
    model, run = case.model(), case.runs[0]
    onnx.save(model, folder / "model.onnx")
    np.savez(folder / "inputs.npz", **case.feed(run))
    np.savez(folder / "expected.npz", **{v.name: v.arrays[run] for v in case.outputs})

    lines = [f"opset {case.setting.opset}"]
    for value in case.inputs:
        declared = onnx.helper.printable_type(value.declare().type)
        lines.append(f"input {value.name}: {declared}, given {value.arrays[run].shape}")
    for value in case.constants:
        array = value.arrays[0]
        content = array.tolist() if array.size <= 12 else "..."
        lines.append(f"constant {value.name}: {array.dtype}{list(array.shape)} = {content}")
    lines += map(onnx.printer.to_text, model.graph.node)
    lines += [f"output {value.name}: {value.arrays[run].shape}" for value in case.outputs]
    flags = "".join(f" --{name} {value}" for name, value in case.setting.options.items())
    lines.append(f"stickle run {folder}/model.onnx --input {folder}/inputs.npz{flags}")
    return "\n".join(line.strip() for line in lines)


def report(case, fault, folder):
    """Ends the test of a case that has been shrunk."""
    if "--accept 'reshape'" in fault:
        pytest.skip("a Reshape of an empty tensor that the manual says is refused")
    pytest.fail(f"{fault}\n\n{save_reproducer(case, folder)}", pytrace=False)
