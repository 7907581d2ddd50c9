"""Settings of the process that make local scoring quicker. docs/performance.md measures them."""

import atexit
import gc
import os
from contextlib import suppress
from pathlib import Path


def tune_process() -> None:
    _set_up_threads()
    if Path("/sys/kernel/mm/transparent_hugepage").exists():  # Weights load with fewer page faults.
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # Importing torch and transformers makes a million lasting objects. Searching them for garbage
    # again and again, and once more at exit, is wasted time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def _set_up_threads() -> None:
    """Set the variables that OpenMP reads when torch is first imported."""
    # By default torch's idle threads spin for milliseconds. Once another program takes a core,
    # that makes scoring several times slower. Much less than this, and they sleep between layers.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "30000")
    # `accelerate launch` gives even a lone process one thread, unless its user asks for more.
    if os.environ.get("OMP_NUM_THREADS") == "1" and os.environ.get("WORLD_SIZE", "1") == "1":
        import psutil

        with suppress(psutil.Error):
            parent = psutil.Process(os.getppid())
            command = " ".join(parent.cmdline()).replace("-", "_")
            is_launcher = "accelerate" in command and "launch" in command
            was_asked = "num_cpu_threads" in command or "OMP_NUM_THREADS" in parent.environ()
            if is_launcher and not was_asked:
                del os.environ["OMP_NUM_THREADS"]
