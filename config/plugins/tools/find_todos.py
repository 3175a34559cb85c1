"""Reads the call's arguments on stdin, and answers on stdout."""

import json
import subprocess
import sys

marker = json.load(sys.stdin).get("marker", "TODO")
found = subprocess.run(["grep", "-rnIs", "--exclude-dir=.git", "--", marker, "."], check=False)
if found.returncode == 1:
    print(f"No {marker} was found.")
