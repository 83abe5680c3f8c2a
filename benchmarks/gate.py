"""Makes real ten-step runs, and times a deploy's gate as it replays them against a changed flow.
It also times `perdure test` on 100 cases of the refund example.

python -m benchmarks.gate --runs 1000
"""

import argparse
import asyncio
import shutil
import subprocess
import time

from benchmarks.place import REPO, Place, fresh_place
from perdure import Client
from perdure.testing import ScriptedModel

TARGET_SECONDS_A_RUN = 0.01
AT_ONCE = 20
CASES, TARGET_CASES_SECONDS = 100, 5
TOOLS = '''
from perdure import tool

@tool(effect="read")
async def look(text: str) -> str:
    """Give the text back."""
    return text

@tool(idempotent=True)
async def keep(text: str) -> int:
    """Stand for a write."""
    return len(text)
'''


def flow(outputs: str) -> str:
    """A chain of ten calls: three to a model, six reads and a write."""
    lines = ["name: chain", "inputs: {text: string}", "nodes:"]
    for step in range(10):
        text = f'"{step} {{{{ {f"s{step - 1}" if step else "inputs.text"} }}}}"'
        tool = f"type: tool, tool: steps.{'keep' if step == 9 else 'look'}, args: {{text: {text}}}"
        lines.append(f"  s{step}: {{{f'type: llm, prompt: {text}' if step % 3 == 1 else tool}}}")
    return "\n".join([*lines, f"outputs: {outputs}"])


async def measure(place: Place, runs: int) -> tuple[float, float]:
    (place.root / "steps.py").write_text(TOOLS)
    (file := place.root / "workflows/chain.yaml").write_text(flow("{size: '{{ s9 }}'}"))
    async with Client(place.root) as client:
        await client.releases.deploy(file)
        worker, room = place.spawn_worker(), asyncio.Semaphore(AT_ONCE)

        async def run(number: int) -> None:
            async with room:
                ended = await client.run("chain", {"text": f"Message {number}"})
                assert ended.status == "completed", ended.error

        await asyncio.gather(*map(run, range(runs)))
        worker.kill()
        file.write_text(flow("{size: '{{ s9 }}', text: '{{ s8 }}'}"))
        began, used = time.perf_counter(), time.process_time()
        report = (await client.releases.deploy(file, runs=runs)).report
        took = time.perf_counter() - began, time.process_time() - used
    assert report is not None and (report.verdict, report.followed, report.changed) == ("passed", runs, runs), report
    return took


def time_cases(place: Place) -> float:
    """The whole command, with the start of Python."""
    (folder := place.root / "workflows/refund.cases").mkdir()
    shutil.copytree(REPO / "activities", place.root / "activities")
    shutil.copy(REPO / "workflows/refund.yaml", folder.parent)
    for number in range(CASES):
        shutil.copy(REPO / "workflows/refund.cases/approved.yaml", folder / f"{number}.yaml")
    began = time.perf_counter()
    said, _ = place.spawn("-m", "perdure", "test", stdout=subprocess.PIPE).communicate()
    assert f"{CASES} of {CASES} passed" in said, said
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    with ScriptedModel(record=False) as model, fresh_place(**model.env) as place:
        model.respond = lambda request: "A short answer."
        seconds, cpu = asyncio.run(measure(place, runs))
        cases = time_cases(place)
    target = runs * TARGET_SECONDS_A_RUN
    print(f"The deploy replayed {runs:,} ten-step runs in {seconds:.2f} s ({cpu:.2f} s of CPU).")
    print(f"The target is {target:g} s.")
    print(f"{CASES} cases ran in {cases:.2f} s. The target is {TARGET_CASES_SECONDS} s.")
    raise SystemExit(seconds > target or cases > TARGET_CASES_SECONDS)


if __name__ == "__main__":
    main()
