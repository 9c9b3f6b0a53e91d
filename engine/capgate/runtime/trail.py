"""One call's audit row, from its first state to its last."""

from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from typing import TypeVar

from capgate.errors import CallError, ErrorCode
from capgate.store import audit
from capgate.store.audit import Entry, OpenRow
from capgate.store.database import DatabaseError, DatabaseTimeout, Session, Step
from capgate.store.sharing import SharedCommits
from capgate.values.times import format_instant

T = TypeVar("T")

ABANDON_AFTER = timedelta(minutes=5)


def audit_unavailable() -> CallError:
    message = "The audit cannot be written, so this try did nothing. Retry with the same idempotency key."
    return CallError(ErrorCode.AUDIT_UNAVAILABLE, message, rule="audit")


class Trail:
    def __init__(self, commits: SharedCommits, entry: Entry, prompt: OpenRow | None) -> None:
        self.entry = entry
        self.row = prompt
        """Whatever outcome the call comes to is written to this row, which uses up the prompt."""
        self._commits = commits
        self._timed_out = False

    def _open_state(self, outcome: str, call_key: str, until: datetime) -> Entry:
        return self.entry.but(outcome=outcome, open_call=call_key, open_until=format_instant(until))

    async def _commit(self, work: Callable[[], Awaitable[T]]) -> T:
        if self._timed_out:
            raise audit_unavailable()  # Or the caller would wait just as long again.
        try:
            return await work()
        except Exception as error:
            self._timed_out = isinstance(error, DatabaseTimeout)
            raise audit_unavailable() from None

    async def await_answer(self, call_key: str, deadline: datetime) -> OpenRow:
        entry = self._open_state(audit.AWAITING, call_key, deadline)
        entry.prompt_request_id = entry.request_id
        return await self._commit(lambda: audit.append(self._commits, entry))

    async def begin_execution(self, call_key: str, now: datetime) -> bool:
        """Use up the prompt and commit the pending row. False if the prompt was used already."""
        commits, prompt = self._commits, self.row
        entry = self._open_state(audit.PENDING, call_key, now + ABANDON_AFTER)

        async def work() -> OpenRow | None:
            if prompt is None:
                return None
            if moved := await audit.move(commits, prompt, entry):
                return moved
            # The accepted request was sent again while its first try is unsettled. It must not hear "nothing was
            # written", so it joins the race for the idempotency key, which only one of them can win.
            return await audit.append(commits, entry) if await audit.is_pending(commits, prompt.id, call_key) else None

        self.row = await self._commit(work)
        return self.row is not None

    async def finish_in(
        self, session: Session, call_key: str, record_id: str | None, written: list[audit.WrittenRow], receipt: Step
    ) -> None:
        """Part of the write's transaction: the outcome of a row that is still pending, the receipt and the log."""
        if self.row is None:
            raise audit_unavailable()
        done = self.entry.but(outcome=audit.SUCCESS, rule="allowed", record_id=record_id)
        steps = [audit.moving(self.row, done), audit.abandoning_twins(self.row, call_key), receipt]
        try:
            moved, *_ = await session.execute_all(steps + audit.log_of(self.entry.request_id, written))
        except DatabaseError:
            raise audit_unavailable() from None
        if not moved:
            raise audit_unavailable()

    async def close(self, outcome: str, rule: str | None) -> None:
        """Record an outcome that wrote no business row."""
        commits, row, entry = self._commits, self.row, self.entry.but(outcome=outcome, rule=rule)

        async def work() -> OpenRow:
            moved = row and await audit.move(commits, row, entry)
            if row and not moved and row.outcome == audit.PENDING:
                moved = await audit.move(commits, row._replace(outcome=audit.ABANDONED), entry)
            return moved or await audit.append(commits, entry)

        await self._commit(work)
