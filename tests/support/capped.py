"""The command in a process whose memory and CPU time are capped, so that input which runs away kills it."""

import sys

MEMORY_BYTES = 1 << 30


def capped_capgate(cpu_seconds):
    # glibc reserves 64 MiB of addresses for each thread's arena, which would count against the cap without being used.
    launch = f"""
import os, resource, sys
resource.setrlimit(resource.RLIMIT_AS, ({MEMORY_BYTES}, {MEMORY_BYTES}))
resource.setrlimit(resource.RLIMIT_CPU, ({cpu_seconds}, {cpu_seconds}))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
os.environ["MALLOC_ARENA_MAX"] = "2"
os.execv(sys.executable, [sys.executable, "-m", "capgate_cli", *sys.argv[1:]])
"""
    return sys.executable, "-c", launch
