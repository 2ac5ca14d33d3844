import subprocess
import sys

from vidoubt.jit import kernel


def test_names_and_tables_load_without_numba():
    code = "import sys, vidoubt.segments.names; from vidoubt.segments import Segments; "
    report = "print('numba' in sys.modules)"
    code += f"{report}; from vidoubt.segments import measure; {report}"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.split() == ["False", "True"]


def test_kernels_work_with_nowhere_to_cache():
    # Numba finds no cache folder for a function without a file, as on a read-only system.
    assert kernel(eval("lambda x: x + 1"))(1) == 2
