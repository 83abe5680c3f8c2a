"""Schedules on a real Temporal."""

import asyncio
import json
import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from perdure import InvalidError, PerdureError
from perdure.starter.timetable import Schedule, read_schedules
from tests.kit.project import Project, until

FLOW = """
inputs: {topic: string}
nodes: {note: {type: tool, tool: kit.look, args: {value: "{{ run.scheduled_at }}"}}}
outputs: {topic: "{{ inputs.topic }}"}
"""


def schedule(**settings):
    return Schedule(**{"flow": "main", "inputs": {"topic": "news"}, **settings})


def times(project):
    return [datetime.fromisoformat(entry["value"]) for entry in project.ledger()]


async def started(client, name, *statuses):
    """The schedule, once its recent starts are in these states, the newest first."""

    async def reached():
        found = await client.schedules.get(name)
        return [start.status for start in found.recent] == list(statuses) and found

    return await until(reached)


async def catch_up_window(client, name):
    handle = client.connection.temporal.get_schedule_handle(f"{client.task_queue}/{name}")
    return (await handle.describe()).schedule.policy.catchup_window


async def test_cron_follows_its_zone_and_a_change_leaves_a_paused_schedule_paused(project, client):
    project.flow(FLOW)
    daily = await client.schedules.set("daily", schedule(cron="30 7 * * MON-FRI", timezone="Asia/Kolkata"))
    local = [time.astimezone(ZoneInfo("Asia/Kolkata")) for time in daily.next]
    assert ({(time.hour, time.minute) for time in local}, {time.weekday() for time in local}) == (
        {(7, 30)},
        {0, 1, 2, 3, 4},
    )
    assert await catch_up_window(client, "daily") == timedelta(days=1, seconds=-1)

    await client.schedules.pause("daily")
    changed = await client.schedules.set("daily", wanted := schedule(every="2h", overlap="queue_one"))
    assert (changed.paused, changed.next, changed.schedule) == (True, [], wanted)
    assert await catch_up_window(client, "daily") == timedelta(hours=2, seconds=-1)
    await client.schedules.resume("daily")
    first, second = (await client.schedules.get("daily")).next[:2]
    assert second - first == timedelta(hours=2)

    await client.schedules.remove("daily")
    with pytest.raises(PerdureError, match="There is no schedule 'daily'"):
        await client.schedules.trigger("daily")
    assert await client.schedules.all() == []


async def test_a_bad_schedule_is_refused_and_changes_nothing(project, client):
    project.flow(FLOW)
    kept = await client.schedules.set("kept", schedule(cron="0 0 1 1 *"))
    for cause, settings in {
        "topic": {"cron": "0 7 * * *", "inputs": {}},
        "no such flow": {"cron": "0 7 * * *", "flow": "mian"},
        "Hour": {"cron": "0 25 * * *"},
        "Mars": {"cron": "0 7 * * *", "timezone": "Mars/Olympus"},
        "never start": {"cron": "0 7 30 2 *"},
    }.items():
        for name in ("new", "kept"):
            with pytest.raises(InvalidError, match=cause):
                await client.schedules.set(name, schedule(**settings))
    assert await client.schedules.get("kept") == kept
    with pytest.raises(PerdureError, match="There is no schedule"):
        await client.schedules.get("new")
    with pytest.raises(InvalidError, match="can't be the name"):
        await client.schedules.set("a/b", schedule(every="1h"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[a]\nflow = "f"', "either 'cron' or 'every'"),
        ('[a]\nflow = "f"\nevery = 5', "every: 5 is not a duration"),
        ('[a]\nflow = "f"\ncron = "0 0 7 * * *"', "sixth field"),
        ('[a]\nflow = "f"\ncorn = "x"', "Did you mean 'cron'"),
        ('flow = "f"', "under the name of a schedule"),
        ("[a", "schedules.toml: Expected"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, text, cause):
    (path := tmp_path / "schedules.toml").write_text(text)
    with pytest.raises(InvalidError, match=cause):
        read_schedules(path)


async def test_a_backfill_runs_each_past_time_once_and_in_order(project, working):
    project.flow(FLOW)
    await working.schedules.set("yearly", schedule(cron="0 0 1 1 *"), by="ada")
    wanted = [datetime(year, 1, 1, tzinfo=UTC) for year in (2020, 2021, 2022)]
    assert await working.schedules.backfill("yearly", wanted[0], wanted[1]) == wanted[:2]
    await started(working, "yearly", "completed", "completed")
    await working.schedules.backfill("yearly", wanted[1], wanted[2])
    newest = (await started(working, "yearly", *["completed"] * 4)).recent[0]
    assert (times(project), (await working.get(newest.run)).outputs) == (wanted, {"topic": "news"})
    assert (await working.audit(newest.run))[0].by == "ada"

    await working.schedules.set("yearly", schedule(every="1d"))
    with pytest.raises(InvalidError, match="at most 500"):
        await working.schedules.backfill("yearly", wanted[0], wanted[2])


async def test_a_start_waits_for_a_worker_and_one_whose_flow_broke_says_why(project, client, command):
    project.flow(FLOW)
    await client.schedules.set("yearly", schedule(cron="0 0 1 1 *"))
    await client.schedules.trigger("yearly")
    await started(client, "yearly", "pending")
    project.flow(FLOW.replace("inputs.topic", "inputs.topik"))
    async with project.working():
        failed = await started(client, "yearly", "not_started")
    assert "main.yaml:5" in failed.recent[0].error
    await until(client.schedules.all)
    listed = await command("schedule", "list")
    assert "not_started" in listed and "topik" in listed


async def test_two_projects_use_one_name_and_see_only_their_own(project, client, tmp_path):
    with Project(tmp_path / "other") as other:
        project.flow(FLOW), other.flow(FLOW)
        async with other.client() as theirs:
            await theirs.schedules.set("same", schedule(cron="0 0 1 1 *"))
            await client.schedules.set("same", schedule(cron="0 0 1 2 *"))
            await until(theirs.schedules.all)
    assert [found.schedule.cron for found in await until(client.schedules.all)] == ["0 0 1 2 *"]


async def test_the_shipped_schedule_applies_and_the_commands_steer_it(project, command):
    project.copy_examples()
    (applied,) = json.loads(await command("schedule", "apply", "--json"))
    assert (applied["name"], applied["schedule"]["flow"]) == ("daily-digest", "digest")
    assert "paused" in await command("schedule", "pause", "daily-digest")
    buying = ("workflows/purchase.yaml", "--every", "3650d", "-i", "item=ink", "-i", "quantity=2", "--json")
    made = json.loads(await command("schedule", "set", "ink", *buying))
    assert made["schedule"]["inputs"] == {"item": "ink", "quantity": 2}
    assert "Removed" in await command("schedule", "remove", "daily-digest")


async def test_a_machine_that_slept_through_many_times_makes_up_one(project, own_stack):
    project.flow(FLOW)
    async with project.working() as client:
        await client.schedules.set("often", schedule(every="2s"))
        await until(project.ledger)
    await asyncio.to_thread(own_stack.stop, "temporal")
    asleep = datetime.now(UTC)
    await until(lambda: time.time() > asleep.timestamp() + 12)
    awake = datetime.now(UTC)
    async with project.working() as client:
        await until(lambda: max(times(project)) > awake)
        found = await client.schedules.get("often")
    assert len([time for time in times(project) if asleep < time < awake]) <= 1
    assert found.missed and found.skipped
