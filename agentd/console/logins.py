"""Who may use the console. Logins are kept on disk with the address that they were made at."""

import hashlib
import hmac
import secrets
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import anyio
import msgspec
import structlog
from anyio import to_thread

from agentd.service.console import Account, LoginInfo
from ports.clock import Clock
from ports.errors import StorageError
from ports.files import write_durably
from ports.values import Value, new_id

log = structlog.get_logger()

CODE_LIFETIME = timedelta(minutes=5)
MOST_PER_USER = 32  # logins, and unused codes. The oldest make room


class Login(Value, frozen=True):
    info: LoginInfo
    account: Account
    key: bytes

    def signature(self, *words: str) -> str:
        return hmac.new(self.key, " ".join(words).encode(), "sha256").hexdigest()


class _Saved(Value, frozen=True):
    address: str = ""
    logins: tuple[Login, ...] = ()


class _Code(NamedTuple):
    account: Account
    user: str
    expires_at: datetime


class Logins:
    def __init__(self, path: Path, clock: Clock) -> None:
        """Blocks."""
        self._path, self._clock, self._saved = path, clock, _read(path)
        self._codes: dict[bytes, _Code] = {}  # by digest, so that a lookup's time tells nothing
        self._writing = anyio.Lock()

    @property
    def address(self) -> str:
        return self._saved.address

    def live(self) -> list[Login]:
        return [login for login in self._saved.logins if self.seconds_left(login) > 0]

    def find(self, login_id: str) -> Login | None:
        return next((login for login in self.live() if login.info.login_id == login_id), None)

    def seconds_left(self, login: Login) -> float:
        return (login.info.expires_at - self._now()).total_seconds()

    def new_code(self, account: Account, user: str) -> tuple[str, datetime]:
        own = [digest for digest, code in self._codes.items() if code.account.uid == account.uid]
        if len(own) >= MOST_PER_USER:
            del self._codes[own[0]]
        text, expires_at = secrets.token_urlsafe(24), self._now() + CODE_LIFETIME
        self._codes[_digest(text)] = _Code(account, user, expires_at)
        return text, expires_at

    def drop_codes(self, uid: int | None) -> None:
        self._codes = {key: code for key, code in self._codes.items() if uid not in (None, code.account.uid)}

    async def redeem(self, text: str, browser: str, days: float) -> Login | None:
        code, now = self._codes.pop(_digest(text), None), self._now()
        if code is None or code.expires_at <= now:
            return None
        uid = code.account.uid
        info = LoginInfo(new_id("login"), code.user, uid, browser, now, now + timedelta(days=days))
        login = Login(info, code.account, secrets.token_bytes(32))
        surplus = [own for own in self.live() if own.account.uid == uid][: 1 - MOST_PER_USER]
        await self._save(self.address, [*(kept for kept in self.live() if kept not in surplus), login])
        return login

    async def revoke(self, login_ids: Collection[str]) -> None:
        if login_ids:
            await self._save(
                self.address, [kept for kept in self.live() if kept.info.login_id not in login_ids]
            )

    async def move_to(self, address: str) -> None:
        """Ends every login, since whoever holds the old address can pose as the console to its browsers."""
        if address != self.address:
            if count := len(self.live()):
                log.warning(
                    "the console lost its address, so its logins ended", was=self.address, logins=count
                )
            await self._save(address, [])

    async def _save(self, address: str, logins: list[Login]) -> None:
        self._saved = _Saved(address, tuple(logins))
        with anyio.CancelScope(shield=True):
            async with self._writing:
                await to_thread.run_sync(_write, self._path, self._saved)

    def _now(self) -> datetime:
        return datetime.fromtimestamp(self._clock.now(), UTC)


def _digest(code: str) -> bytes:
    return hashlib.sha256(code.encode()).digest()


def _read(path: Path) -> _Saved:
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Saved)
    except FileNotFoundError:
        return _Saved()
    except (OSError, ValueError) as error:
        log.warning("cannot read the console's logins; log in again", path=str(path), reason=str(error))
        return _Saved()


def _write(path: Path, saved: _Saved) -> None:
    """Synced, so that a power cut cannot bring a revoked login back."""
    try:
        write_durably(path, msgspec.json.encode(saved))
    except OSError as error:
        raise StorageError(f"cannot keep the console's logins in {path}: {error.strerror}") from None
