"""Runs the FileCheck tests: lit -sv test/lit -Dbuild=build"""

from pathlib import Path

import lit.formats

build = Path(lit_config.params["build"]).resolve()  # noqa: F821
suite = config  # noqa: F821
suite.name = "Stickle"
suite.test_format = lit.formats.ShTest()
suite.suffixes = [".mlir"]
suite.test_source_root = str(Path(__file__).parent)
suite.test_exec_root = str(build / "test" / "lit")
llvm = (build / "llvm-tools").resolve()
# conda-forge keeps FileCheck in libexec.
tools = f"{build}/bin:{llvm}:{llvm.parent}/libexec/llvm"
suite.environment["PATH"] = f"{tools}:{suite.environment['PATH']}"
