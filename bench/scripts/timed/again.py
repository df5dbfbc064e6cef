"""Run a script once for each line of tab-separated arguments, so that a search pays for its imports once."""

import importlib
import runpy
import sys

script, module = sys.argv[1:]
importlib.import_module(module)
print("ready", flush=True)
for line in sys.stdin:
    sys.argv[1:] = line.rstrip("\n").split("\t")
    runpy.run_path(script)
    print("ready", flush=True)
