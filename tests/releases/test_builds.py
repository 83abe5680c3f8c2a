"""Two builds of the workers' code, side by side."""

import pytest

from perdure.errors import PerdureError
from perdure.releases.views import Watch
from tests.kit.project import Project, until

TOOLS = '''
from perdure import tool

@tool(effect="read")
def stamp(ARGUMENT: int) -> str:
    """Say which build this is."""
    return BUILD
'''
FLOW = """
inputs: {n: integer}
nodes:
  before: {type: tool, tool: activities.builds.stamp, args: {number: "{{ inputs.n }}"}, retry: {attempts: 1}}
  review: {type: approval, title: Go on?, after: before, if: inputs.n > 0}
  after: {type: tool, tool: activities.builds.stamp, args: {number: 0}, after: review}
outputs: {before: "{{ before }}", after: "{{ after | default(none) }}"}
"""


async def test_runs_finish_on_their_build_while_a_bad_one_is_refused_and_a_good_one_takes_over(project, monkeypatch):
    monkeypatch.setenv("PERDURE_TASK_QUEUE", f"builds.{project.root.parent.name}")

    def start_build(name, argument="number"):
        checkout = Project(project.root.with_name(name))
        checkout.write("activities/builds.py", TOOLS.replace("ARGUMENT", argument).replace("BUILD", repr(name)))
        project.processes.append(worker := checkout.spawn_worker(PERDURE_BUILD=name))
        return worker

    project.write("activities/builds.py", TOOLS.replace("ARGUMENT", "number").replace("BUILD", "'client'"))
    old, bad, _ = start_build("1.0"), start_build("renamed", "amount"), start_build("fixed")
    async with project.client() as client:
        builds = client.builds

        async def states():
            return {one.build: (one.state, one.share, one.open) for one in await builds.all()}

        async def comes_to(build, state):
            async def reached():
                return (await states()).get(build) == state

            await until(reached)

        async def served_by(build):
            """Routing takes a moment to reach all of Temporal."""

            async def reached():
                return (await client.run("main", {"n": 0})).outputs["before"] == build

            await until(reached)

        await client.releases.deploy(project.flow(FLOW))
        await builds.promote("1.0")
        kept, handed = [await client.run("main", {"n": n}) for n in (1, 2)]

        with pytest.raises(PerdureError, match=r"does not fit.*\n.*main.*amount") as refused:
            await builds.ramp("renamed", 50)
        assert refused.value.code == "build_refused"
        bad.kill()
        report = await builds.check("fixed")
        assert (report.ok, report.runs, report.versions) == (True, 2, 1)

        await builds.ramp("fixed", 100)
        await comes_to("1.0", ("current", 0, 2))
        await served_by("fixed")
        await builds.ramp("fixed", 0)
        await served_by("1.0")
        # A canary's watcher that began on the old build must outlive it.
        canary = await client.releases.deploy(
            project.flow("description: Newer\n" + FLOW), canary=100, watch=Watch(min_runs=8, every=0.2)
        )
        await builds.promote("fixed")
        await served_by("fixed")
        await comes_to("1.0", ("draining", 0, 2))

        await client.approve(kept)
        assert (await client.wait(kept, to_end=True)).outputs == {"before": "1.0", "after": "1.0"}
        await comes_to("1.0", ("draining", 0, 1))
        assert await builds.drain("1.0") == [handed.id]
        await comes_to("1.0", ("idle", 0, 0))
        old.kill()
        await client.approve(handed)
        assert (await client.wait(handed, to_end=True)).outputs == {"before": "1.0", "after": "fixed"}

        await client.releases.promote("main")
        await client.connection.temporal.get_workflow_handle(f"{client.task_queue}/canary/{canary.id}").result()


async def test_the_check_finds_an_interpreter_that_would_not_replay_an_open_run(project, client, monkeypatch):
    flow = project.flow(
        "nodes: {look: {type: tool, tool: kit.look}, review: {type: approval, title: Ok?, after: look}}"
    )
    async with project.working() as working:
        run = await working.run(flow)
    assert (await client.builds.check()).ok

    async def no_log(self):
        self._unsaved, self._urgent, self.opens_request, self._saved_status = [], False, False, self._machine.status

    monkeypatch.setattr("perdure.workflows.logbook.Logbook.save", no_log)
    (misfit,) = (await client.builds.check()).misfits
    assert (misfit.run, "Replayer refuses" in misfit.message) == (run.id, True)
