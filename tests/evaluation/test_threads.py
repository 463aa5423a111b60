import subprocess
import sys

from recsweep import evaluate

LATE_IMPORT = """
from threadpoolctl import threadpool_info
from recsweep.runtime.threads import limit_threads
with limit_threads(1):
    import scipy.linalg
    print({pool["num_threads"] for pool in threadpool_info()})
"""


def test_a_library_loaded_during_a_fit_keeps_to_the_limit():
    done = subprocess.run([sys.executable, "-c", LATE_IMPORT], capture_output=True, text=True)
    assert done.stdout.strip() == "{1}"


def test_a_seeded_model_gets_one_thread_on_any_machine():
    assert evaluate("fism", "demo", settings={"epochs": 1}).attrs["threads"] == 1
