"""Recognise a process again later, although the system reuses process ids."""

import psutil


def process_mark(pid: int) -> str:
    """The id and the start time of a living process."""
    return f"{pid}@{_started(psutil.Process(pid)):.2f}"


def find_process(mark: str) -> psutil.Process | None:
    """The process that `mark` was made for, if it still runs."""
    if not mark:
        return None
    pid, started = mark.split("@")
    try:
        process = psutil.Process(int(pid))
        same = abs(_started(process) - float(started)) < 0.5
        return process if same and process.status() != psutil.STATUS_ZOMBIE else None
    except psutil.Error:
        return None


def _started(process: psutil.Process) -> float:
    # Linux derives start times from the boot time, which shifts whenever the clock is set.
    return process.create_time() - (psutil.boot_time() if psutil.LINUX else 0)
