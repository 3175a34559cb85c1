"""The process that decodes one file. The job is its argument, and the file its input."""

import os
import resource
import sys
from contextlib import suppress

import msgspec

from adapters.media.jobs import SECONDS, Document, Job, Refused, Still, Unusable
from ports.media import PDF

_LIMITS = {resource.RLIMIT_AS: 1536 << 20, resource.RLIMIT_CPU: SECONDS, resource.RLIMIT_CORE: 0}


def main() -> None:
    for which, most in _LIMITS.items():
        with suppress(ValueError):  # already lower
            resource.setrlimit(which, (most, most))
    with open(os.dup(1), "wb") as answer, open(os.devnull, "wb") as nowhere:
        for descriptor in (1, 2):  # a decoder's warnings must not get into the answer
            os.dup2(nowhere.fileno(), descriptor)
        job = msgspec.json.decode(sys.argv[1], type=Job)
        answer.write(msgspec.msgpack.encode(_decode(job, sys.stdin.buffer.read())))


def _decode(job: Job, data: bytes) -> Still | Document | Refused:
    try:
        if job.media_type == PDF:
            from adapters.media.documents import read_document

            return read_document(data, job.longest_side, job.span)
        from adapters.media.pictures import read_still

        return read_still(data, job.media_type, job.longest_side)
    except Unusable as error:
        return Refused(str(error))
    except MemoryError:
        return Refused("needs too much memory to decode")
    except ImportError as error:
        return Refused(f"cannot be decoded, as {error.name} is not installed properly")


if __name__ == "__main__":
    main()
