"""The interpreter settings under which a child process runs its task."""

import gc
import sys
import threading
import time
from collections.abc import Callable

from smtmc.model.errors import LimitError
from smtmc.processes.tuning import TUNING

_THREAD_NAME = "smtmc"


def run_on_large_stack(work: Callable[[], None], report_error: Callable[[BaseException], None]) -> None:
    """Call `work` with raised interpreter limits. Pass what it raises to `report_error`, from any thread."""

    def run_work() -> None:
        threading.stack_size(0)
        try:
            _start_recursion_monitor(lambda: report_error(RecursionError()))
            work()
        except BaseException as error:
            report_error(error)

    gc.freeze()
    gc.set_threshold(*TUNING.gc_threshold_counts)
    sys.setrecursionlimit(TUNING.max_recursion_frames)
    sys.set_int_max_str_digits(0)
    threading.stack_size(TUNING.stack_bytes)
    # The child of a child is already on a large stack.
    if threading.current_thread().name == _THREAD_NAME:
        run_work()
        return
    worker = threading.Thread(target=run_work, name=_THREAD_NAME)
    try:
        worker.start()
        worker.join()
    except RuntimeError:
        report_error(LimitError(f"cannot allocate a thread stack of {TUNING.stack_bytes >> 20} MB"))


def _start_recursion_monitor(report_overflow: Callable[[], None]) -> None:
    """Call `report_overflow` if memory keeps growing while the stack of this thread is deep.

    A recursion whose argument grows at each call would exhaust memory before the recursion limit.
    """
    import resource  # Before the thread starts, or a fork could copy the lock on the import.

    thread_id = threading.get_ident()

    def get_peak_memory() -> int:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)

    def is_stack_deep() -> bool:
        frame = sys._current_frames().get(thread_id)
        for _ in range(TUNING.deep_stack_frames):
            frame = frame and frame.f_back
        return frame is not None

    def monitor_memory() -> None:
        baseline_bytes, growth_count = get_peak_memory(), 0
        while growth_count < 2:
            time.sleep(TUNING.poll_seconds)
            if get_peak_memory() > baseline_bytes + TUNING.deep_stack_growth_bytes:
                baseline_bytes, growth_count = get_peak_memory(), growth_count + 1 if is_stack_deep() else 0
        report_overflow()

    threading.Thread(target=monitor_memory, daemon=True).start()
