"""What the page does to log in and to call, without a browser."""

import base64
import hmac
import json
import ssl
from contextlib import asynccontextmanager

import httpx2

from tests.support.site import request
from tests.support.waiting import PATIENCE

_NO_ROOTS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # loading them would cost more than a request


class Visitor:
    def __init__(self, invitation_url, address=None):
        self.origin, _, self.code = invitation_url.partition("/#login=")
        self.address = address or self.origin

    @asynccontextmanager
    async def send(self, method, path, **options):
        async with (
            httpx2.AsyncClient(
                base_url=self.address, timeout=PATIENCE, trust_env=False, verify=_NO_ROOTS
            ) as http,
            http.stream(method, path, **options) as response,
        ):
            yield response

    async def fetch(self, method, path, **options):
        async with self.send(method, path, **options) as response:
            await response.aread()
            return response

    async def redeem(self):
        return await self.fetch("POST", "/login", json={"code": self.code})

    async def log_in(self):
        answer = (await self.redeem()).json()
        self.login_id, self.key = answer["login_id"], base64.b64decode(answer["key"])
        assert await self.greet() == 200
        return self

    async def greet(self):
        response = await self.fetch("POST", "/hello", json={"login_id": self.login_id, "nonce": "n"})
        if response.status_code == 200:
            challenge = response.json()["challenge"]
            assert response.json()["proof"] == self._sign(f"daemon {challenge} n")
            self.headers = {"Authorization": f"Bearer {self.login_id}.{self._sign(f'page {challenge}')}"}
        return response.status_code

    async def status_of(self, **headers):
        response = await self.fetch(
            "POST", "/rpc", json=request("daemon/status"), headers=self.headers | headers
        )
        return response.status_code

    async def call(self, method, **params):
        """The result, or the error's kind."""
        response = await self.fetch("POST", "/rpc", json=request(method, **params), headers=self.headers)
        answer = response.json()
        return answer["result"] if "result" in answer else answer["error"]["data"]["kind"]

    @asynccontextmanager
    async def subscribed(self, session_id):
        asked = request("session/subscribe", session_id=session_id)
        async with self.send("POST", "/rpc", json=asked, headers=self.headers) as response:
            messages = (json.loads(line) async for line in response.aiter_lines() if line)
            assert "result" in await anext(messages)
            yield messages

    def _sign(self, text):
        return hmac.new(self.key, text.encode(), "sha256").hexdigest()


async def until_it_ends(messages):
    return [message async for message in messages]
