"""How many CPUs this process may use, which in a container is fewer than the machine has."""

import os
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")


def usable_cpus(cgroup: Path = _CGROUP) -> int:
    """The CPUs in the process's affinity mask, or its control group's quota if that is less."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            fields = [field for name in files for field in (cgroup / name).read_text().split()]
            quota, period = map(int, fields)
        except (OSError, ValueError):  # The other version of control groups, or "max" for no quota.
            continue
        if quota > 0:
            return max(1, min(cpus, quota // period))
    return cpus
