"""The example plug-in, copied out of the tree, installed by pip and used by the command."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.plugins.support import EXAMPLES, results
from tests.support.scripts import call, calls, write

pytestmark = pytest.mark.install


def test_the_example_installs_and_runs(site, tmp_path):
    source, packages = (
        shutil.copytree(EXAMPLES / "agentd-example", tmp_path / "source"),
        tmp_path / "packages",
    )
    options = ["--quiet", "--no-index", "--no-build-isolation", "--target", packages]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, source], env=os.environ, check=True)
    shutil.rmtree(source)
    site.env["PYTHONPATH"] = str(packages)
    site.configure(plugins={"settings": {"count_words": {"shortest": 2}}})

    listed = site.agentd("plugin", "list", "--output", "json").result["plugins"]
    assert [(one["name"], one["kind"]) for one in listed] == [
        ("count_words", "tool"),
        ("lock_files", "policy"),
    ]
    site.serve()
    site.server.add(calls(call("count_words", text="a plug-in runs"), write("uv.lock")), "Done.")
    assert site.agentd("run", "--mode", "auto", "Go.").returncode == 0
    assert results(site) == ["2", "Denied: uv.lock is generated; run the package manager"]
