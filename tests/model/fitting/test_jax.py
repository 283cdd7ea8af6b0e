import os
from pathlib import Path

import pytest

from tests.helpers import run_python

WITHOUT_TENSORFLOW = """
import sys
sys.modules["tensorflow"] = None
sys.stdout = sys.stderr  # Which is what a failure shows.
import pytest
sys.exit(pytest.main([sys.argv[1], "-q", "-p", "no:cacheprovider"]))
"""


@pytest.mark.slow
def test_the_equivalence_tests_pass_on_jax_without_tensorflow():
    tests = Path(__file__).with_name("test_equivalence.py")
    run_python(WITHOUT_TENSORFLOW, tests, env=os.environ | {"KERAS_BACKEND": "jax"})
