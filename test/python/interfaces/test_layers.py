"""The build refuses an include that goes against the layers."""

from pathlib import Path

import pytest

from .commands import REPOSITORY, execute


@pytest.mark.parametrize(
    ("header", "status"),
    [("lib/support/a.h", 0), ("tools/stickle/a.h", 1), ("../../tools/stickle/a.h", 1)],
)
def test_a_library_cannot_include_the_command(header, status):
    for folder in ("lib/check", "lib/support", "tools/stickle"):
        Path(folder).mkdir(parents=True)
    Path("lib/check/b.h").write_text(f'#include "{header}"\n')
    settings = [f"-DROOT={Path.cwd()}", "-DFOLDER=lib/check", "-DVISIBLE=lib/check;lib/support"]
    script = REPOSITORY / "cmake/CheckIncludes.cmake"
    message = execute("cmake", *settings, "-P", script, status=status).stderr
    assert (header in message) == bool(status)
