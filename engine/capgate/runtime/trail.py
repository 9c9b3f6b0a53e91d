"""One call's audit row, from its first state to its last."""

from datetime import datetime, timedelta
from typing import TypeVar

from capgate.errors import CallError, ErrorCode
from capgate.store import audit
from capgate.store.audit import Entry, OpenRow
from capgate.store.database import DatabaseError, DatabaseTimeout, Session, Work
from capgate.store.shared_commits import SharedCommits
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

    async def _commit(self, work: Work[T]) -> T:
        if self._timed_out:
            raise audit_unavailable()  # Or the caller would wait just as long again.
        try:
            return await self._commits.write(work)
        except Exception as error:
            self._timed_out = isinstance(error, DatabaseTimeout)
            raise audit_unavailable() from None

    async def await_answer(self, call_key: str, deadline: datetime) -> OpenRow:
        entry = self._open_state(audit.AWAITING, call_key, deadline)
        entry.prompt_request_id = entry.request_id
        return await self._commit(lambda session: audit.append(session, entry))

    async def begin_execution(self, call_key: str, now: datetime) -> bool:
        """Use up the prompt and commit the pending row. False if the prompt was used already."""
        prompt = self.row
        entry = self._open_state(audit.PENDING, call_key, now + ABANDON_AFTER)

        async def work(session: Session) -> OpenRow | None:
            if prompt is None:
                return None
            if moved := await audit.move(session, prompt, entry):
                return moved
            # The accepted request was sent again while its first try is unsettled. It must not hear "nothing was
            # written", so it joins the race for the idempotency key, which only one of them can win.
            return await audit.append(session, entry) if await audit.is_pending(session, prompt.id, call_key) else None

        self.row = await self._commit(work)
        return self.row is not None

    async def finish_in(
        self, session: Session, call_key: str, record_id: str | None, written: list[audit.WrittenRow]
    ) -> None:
        """Part of the write's transaction: the execution log, and the outcome of a row that is still pending."""
        done = self.entry.but(outcome=audit.SUCCESS, rule="allowed", record_id=record_id)
        try:
            await audit.log_writes(session, self.entry.request_id, written)
            if self.row is None or not await audit.move(session, self.row, done):
                raise audit_unavailable()
            await audit.abandon_twins(session, call_key)
        except DatabaseError:
            raise audit_unavailable() from None

    async def close(self, outcome: str, rule: str | None) -> None:
        """Record an outcome that wrote no business row."""
        row, entry = self.row, self.entry.but(outcome=outcome, rule=rule)

        async def work(session: Session) -> OpenRow:
            moved = row and await audit.move(session, row, entry)
            if row and not moved and row.outcome == audit.PENDING:
                moved = await audit.move(session, row._replace(outcome=audit.ABANDONED), entry)
            return moved or await audit.append(session, entry)

        await self._commit(work)
