"""Lets a test's child process import `tests`, but not the repository's own `activities` or `worker`."""

import sys
import types
from pathlib import Path

sys.modules["tests"] = package = types.ModuleType("tests")
package.__path__ = [str(Path(__file__).parents[2])]
