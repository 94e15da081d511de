"""Refuses sizes that the machine's memory cannot hold."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from quatorze.envs.io.errors import InputError

# A container's limit, under cgroups v2 and v1
CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def memory_limit() -> float:
    """The bytes of memory that this machine or container has; infinite if it does not say."""
    limits = [float("inf")]
    with suppress(AttributeError, ValueError, OSError):  # Windows has no sysconf
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in CONTAINER_LIMITS:
        with suppress(ValueError, OSError):
            limits.append(int(Path(path).read_text()))
    return min(limits)


@contextmanager
def enough_memory(what: str, size: int) -> Iterator[None]:
    """Raise InputError, before or during the block, if what it allocates does not fit.

    Linux grants more than it has and kills the process later, so the size is checked first.

    Args:
        what: The setting to blame, such as "num_envs=4,000,000".
        size: About how many bytes the block allocates.
    """
    needs = f"{what} needs about {size / 2**30:.1f} GiB of memory"
    if size > (limit := memory_limit()):
        raise InputError(f"{needs}, and this machine has {limit / 2**30:.1f} GiB")
    try:
        yield
    except MemoryError:
        raise InputError(f"{needs}, which is more than this process can get") from None
