"""Signatures that any server instance can check, because they depend only on what they cover.

They catch mistakes, not forgery: there is no secret.
"""

import base64
import hashlib
import json

DIGEST_SIZE = 18  # a multiple of three, so that encoded digests can be joined


def canonical(facts: object) -> bytes:
    return json.dumps(facts, sort_keys=True).encode()


def digest(*facts: object) -> bytes:
    return hashlib.blake2b(canonical(facts), digest_size=DIGEST_SIZE).digest()


def sign(*facts: object) -> str:
    return base64.b64encode(digest(*facts)).decode()
