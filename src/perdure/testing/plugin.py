"""The pytest fixture `flow_case`. pytest loads this for every project, so it imports the rest only when it is used."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from perdure.releases.trace import Trace


@pytest.fixture
def flow_case(request: pytest.FixtureRequest) -> Callable[..., Trace]:
    """`flow_case(FILE)` runs a case file, and `flow_case(FLOW, inputs=..., ...)` a case that is written in place.

    It fails the test if the case fails, and otherwise gives what the run did.
    """
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    from perdure.config import load_config
    from perdure.flows import load_flow
    from perdure.flows.loader import CASES
    from perdure.releases.outside import Outside
    from perdure.testing.cases import Case, flow_of, read_case
    from perdure.testing.running import Result, run_case

    async def run(target: Any, live: bool, folder: Path | None, written: dict[str, Any]) -> Result:
        config = load_config(folder or request.config.rootpath)
        if isinstance(target, str | Path) and (file := config.root / target).parent.suffix == CASES:
            flow, written = flow_of(file, config), read_case(file).model_dump() | written
        else:
            flow = target
        async with Outside(config, live=live) as outside:
            return await run_case(load_flow(flow, config), Case.model_validate(written), outside, str(target))

    def flow_case(target: Any, *, live: bool = False, folder: Path | None = None, **written: Any) -> Trace:
        __tracebackhide__ = True
        # On a thread of its own it also works inside an async test.
        with ThreadPoolExecutor(1) as thread:
            result = thread.submit(asyncio.run, run(target, live, folder, written)).result()
        if result.trace is None or result.faults:
            pytest.fail("\n".join(result.faults))
        return result.trace

    return flow_case
