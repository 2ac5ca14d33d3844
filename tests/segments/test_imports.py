import subprocess
import sys

from vidoubt.jit import kernel


def test_names_and_tables_load_without_numba():
    code = "import sys, vidoubt.segments.names; from vidoubt.segments import Segments; "
    code += "print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_kernels_work_with_nowhere_to_cache():
    # Numba finds no cache folder for a function without a file, as on a read-only system.
    assert kernel(eval("lambda x: x + 1"))(1) == 2
