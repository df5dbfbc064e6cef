"""Where work runs: devices, compiled programs, memory, threads and progress."""
