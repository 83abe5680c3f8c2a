import asyncio
import time
from itertools import count

import asyncpg
import pytest

from perdure.activities.strain import LINGER, Strain


async def test_statements_share_a_transaction_and_a_bad_or_cancelled_one_harms_no_other(client):
    database, query = client.connection.database, "SELECT 12 / $1::int AS share, pg_current_xact_id()::text AS xact"
    rows = await asyncio.gather(*(database.row_together(query, number) for number in [1, 2, 3] * 20))
    assert [row["share"] for row in rows] == [12, 6, 4] * 20 and len({row["xact"] for row in rows}) == 2

    asked = [asyncio.create_task(database.row_together(query, number)) for number in (1, 0, 2, 3)]
    await asyncio.sleep(0)
    asked[2].cancel()
    first, bad, cancelled, last = await asyncio.gather(*asked, return_exceptions=True)
    assert (first["share"], last["share"]) == (12, 4)
    assert (type(bad), type(cancelled)) == (asyncpg.DivisionByZeroError, asyncio.CancelledError)


@pytest.mark.parametrize("busy", [True, False])
async def test_a_statement_lingers_for_latecomers_only_while_the_process_is_busy(client, monkeypatch, busy):
    database, query = client.connection.database, "SELECT pg_current_xact_id()::text"
    database.linger = lambda: 1 if busy else 3600
    monkeypatch.setattr(time, "process_time", count(step=int(busy)).__next__)
    first = asyncio.create_task(database.row_together(query))
    await asyncio.wait([first], timeout=0.05 if busy else 30)
    assert first.done() is not busy
    assert (await database.row_together(query) == await first) is busy


def test_a_call_that_is_alone_waits_for_no_company_however_slow_the_worker():
    strain = Strain()
    assert strain.linger(calls=2) == 0
    for _ in range(100):
        strain.offered_for(0.1)
    assert (strain.linger(calls=1), strain.linger(calls=2)) == (0, LINGER)
