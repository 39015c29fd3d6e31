"""Counts a machine's free slots, and lets its worker poll for `place` only while it has one.

The count only steers. The hard bound is supermux's `max_parallel`, under which a task too many stays queued.
"""

import asyncio
import threading

from temporalio.worker import (
    CustomSlotSupplier,
    SlotMarkUsedContext,
    SlotPermit,
    SlotReleaseContext,
    SlotReserveContext,
)

from ._store import GROUP, Store


class Slots:
    def __init__(self, store: Store, total: int) -> None:
        self.total = total
        self.changed = asyncio.Event()
        self._store = store
        self._busy: set[str] | None = None
        self._reserved: dict[str, asyncio.TimerHandle] = {}
        self._counting = asyncio.Lock()

    @property
    def free(self) -> int:
        return 0 if self._busy is None else self.total - len(self._busy | self._reserved.keys())

    def reserve(self, session_id: str, seconds: float) -> bool:
        """Holds a slot until `submit` comes. It may never come, so the hold runs out."""
        self.unreserve(session_id)
        if self.free <= 0:
            return False
        self._reserved[session_id] = asyncio.get_running_loop().call_later(seconds, self.unreserve, session_id)
        return True

    def unreserve(self, session_id: str) -> None:
        if timer := self._reserved.pop(session_id, None):
            timer.cancel()
            self.changed.set()

    async def recount(self) -> None:
        # One at a time, so that an older count never replaces a newer one.
        async with self._counting:
            self._busy = {
                session["sessionId"]
                async for session in self._store.sessions(open_only=True)
                if session["queued"] or ("task" in session and "finishedAt" not in session["task"])
            }
        self.changed.set()

    async def follow(self) -> None:
        """Keeps the count until the coordinator fails. The machine then has no free slot."""
        wanted = {"group": GROUP, "kinds": ["message.accepted", "message.completed"]}
        try:
            page = await self._store.call("events.all")
            while True:
                await self.recount()
                page = await self._store.call("events.all", after=page["cursor"], filter=wanted)
        finally:
            self._busy = None


class PlacementPermits(CustomSlotSupplier):
    """Temporal's worker takes a permit before each poll, and gives it back when the poll or its activity has ended."""

    def __init__(self, slots: Slots) -> None:
        self._slots, self._loop = slots, asyncio.get_running_loop()
        # Permits come back on threads of Temporal's own.
        self._lock, self._taken = threading.Lock(), 0

    async def reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit:
        while self._slots.free <= self._taken:
            self._slots.changed.clear()
            await self._slots.changed.wait()
        with self._lock:
            self._taken += 1
        return SlotPermit()

    def try_reserve_slot(self, ctx: SlotReserveContext) -> None:
        return None

    def mark_slot_used(self, ctx: SlotMarkUsedContext) -> None:
        pass

    def release_slot(self, ctx: SlotReleaseContext) -> None:
        with self._lock:
            self._taken -= 1
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._slots.changed.set)
