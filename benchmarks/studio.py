"""How the run page copes with a long run. It needs `chromium` on PATH: `python -m benchmarks.studio [--steps N]`."""

import argparse
import asyncio
import shutil
import statistics
import time
from pathlib import Path

from playwright.async_api import async_playwright

from benchmarks.place import fresh_place
from perdure import Client, Worker
from perdure.server.serving import listen, serving
from perdure.starter.tokens import Tokens

FLOW = """
name: long
inputs: {numbers: [integer]}
nodes:
  each: {type: map, over: "{{ inputs.numbers }}", nodes: {double: {type: value, value: "{{ item * 2 }}"}}}
"""
# Each frame jumps to another part of the run, so that nothing drawn can be kept.
FRAMES = """async (what) => {
    const [list, slider] = [document.querySelector("[role=tree]"), document.querySelector("[type=range]")];
    const slide = Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set;
    const times = [];
    for (let frame = 1; frame <= 120; frame++) {
        const before = performance.now();
        if (what === "scroll") list.scrollTop = (list.scrollHeight * frame) / 120;
        else {
            slide.call(slider, Math.floor((slider.max * frame) / 120));
            slider.dispatchEvent(new Event("input", { bubbles: true }));
        }
        await new Promise(requestAnimationFrame);
        times.push(performance.now() - before);
    }
    return times;
}"""


async def measure(root: Path, steps: int) -> None:
    (root / "workflows" / "long.yaml").write_text(FLOW)
    async with (
        Client(root) as client,
        Worker(client),
        serving(client, listen("127.0.0.1", 0)) as url,
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        run = await client.run("long", {"numbers": list(range(steps))})
        page = await browser.new_page(base_url=url, viewport={"width": 1440, "height": 900})
        token = await Tokens(client.connection).create("benchmark", ["view"])
        await page.request.post("/api/sign-in", data={"key": token.secret})
        began = time.monotonic()
        await page.goto(f"/runs/{run.id}")
        await page.get_by_text("Run completed").wait_for()
        print(f"{steps:,} steps are on the page after {time.monotonic() - began:.1f} s")
        for what in ("scroll", "scrub"):
            cuts = statistics.quantiles(await page.evaluate(FRAMES, what), n=20)
            print(f"{what}: {cuts[9]:.0f} ms a frame at the median, {cuts[18]:.0f} ms at p95")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000)
    size = parser.parse_args().steps
    with fresh_place() as place:
        asyncio.run(measure(place.root, size))
