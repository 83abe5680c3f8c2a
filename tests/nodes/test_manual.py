import json
import re

from temporalio.worker import Worker

from tests.kit.project import REPO

PAGE = (REPO / "docs" / "flows.md").read_text("utf-8")


async def test_each_example_is_sound_and_gives_the_outputs_that_follow_it(project, working, monkeypatch):
    examples = re.findall(r"```yaml\n(name: (\w+)\n.*?)```\n(?:\n```json\n(.*?)```)?", PAGE, re.DOTALL)
    assert len(examples) == PAGE.count("```yaml")
    for text, name, shown in examples:
        program = working.load(project.write(f"workflows/{name}.yaml", text))
        if shown:
            run = await working.run(program, json.loads(shown)["inputs"])
            assert run.outputs == json.loads(shown)["outputs"], run.error

    project.write("checkout.py", re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1])
    monkeypatch.syspath_prepend(project.root)
    from checkout import Checkout

    temporal, queue = working.connection.temporal, f"own-{working.task_queue}"
    async with Worker(temporal, task_queue=queue, workflows=[Checkout]):
        outputs = await temporal.execute_workflow(Checkout.run, working.task_queue, id=queue, task_queue=queue)
    assert outputs["price"] == 8
