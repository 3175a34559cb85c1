"""Shorthand for turns that use jobs."""

import re

from tests.support.scripts import call, calls

HELD = "until [ -e go ]; do sleep 0.01; done"  # runs until the test, or a later command, makes that file


def start(command, **more):
    return call("bash", command=command, background=True, **more)


def starts(command, **more):
    return calls(start(command, **more))


def read(job="job_1", **more):
    return calls(call("read_job", job=job, **more))


def results(server):
    return server.requests[-1].tool_results


def notes(server):
    """The hidden messages about jobs, as the model last saw them."""
    texts = "\n".join(server.requests[-1].user_texts)
    return re.findall(r"<system-reminder>\n(Background job_.*?)\n</system-reminder>", texts, re.DOTALL)
