"""How much more memory this process may take."""

import sys
from contextlib import suppress
from pathlib import Path

from cytoatlas.errors import InputError

_CGROUPS = Path("/sys/fs/cgroup")


def spare_memory() -> int:
    """Return the bytes left by the machine, by ``ulimit``, and by a container or batch job."""
    import psutil

    spare = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        for limit, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (allowed := process.rlimit(limit)[0]) != psutil.RLIM_INFINITY:
                spare.append(allowed - taken)
        spare += [allowed - used.rss for allowed in _cgroup_limits()]
    return max(int(min(spare)), 0)


def require_memory(size: int, label: str, remedy: str) -> None:
    """Refuse to read what cannot fit."""
    if size > (spare := spare_memory()):
        raise InputError(
            f"{label} is too large for memory: it needs {size / 1e9:,.2f} GB, and "
            f"{spare / 1e9:,.2f} GB are free. {remedy}"
        )


def _cgroup_limits() -> list[int]:
    limits = []
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            group = Path(line.split(":", 2)[2].lstrip("/"))
            for level in (group, *group.parents):
                for file in (
                    _CGROUPS / level / "memory.max",
                    _CGROUPS / "memory" / level / "memory.limit_in_bytes",
                ):
                    with suppress(OSError, ValueError):  # absent, or "max"
                        limits.append(int(file.read_text()))
    return limits
