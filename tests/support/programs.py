import shutil

import pytest


def require(*names):
    """The path of the first of these programs that is installed. Without any, the test skips."""
    for name in names:
        if path := shutil.which(name):
            return path
    pytest.skip(f"{names[0]} is not installed")
