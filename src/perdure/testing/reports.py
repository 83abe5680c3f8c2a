"""The results of cases, in figures, as JSON and as JUnit XML."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from perdure.core.usage import Usage
from perdure.testing.expectations import tool_calls
from perdure.testing.running import Result

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def figures(results: Sequence[Result]) -> dict[str, Any]:
    """A figure that is not known is None. The time is that of a case's calls, with no waiting in it."""
    traces = [result.trace for result in results if result.trace]
    worked = [made.outcome.error is None for trace in traces for made in tool_calls(trace) if made.answer]
    seconds = sorted(trace.seconds for trace in traces)
    usage, passed = sum((trace.usage for trace in traces), Usage()), sum(result.passed for result in results)
    return {
        "cases": len(results),
        "passed": passed,
        "pass_rate": passed / len(results) if results else None,
        "tool_success": sum(worked) / len(worked) if worked else None,
        "p95_seconds": seconds[math.ceil(len(seconds) * 0.95) - 1] if seconds else None,
        "tokens": usage.tokens,
        "cost": usage.cost,
    }


def as_json(results: Sequence[Result]) -> dict[str, Any]:
    cases = [
        {"case": result.name, "passed": result.passed, "faults": result.faults, "unjudged": result.unjudged}
        | ({"status": trace.status, "path": trace.path, "outputs": trace.outputs} if (trace := result.trace) else {})
        for result in results
    ]
    return {**figures(results), "results": cases}


def as_junit(results: Sequence[Result]) -> str:
    failed = [result for result in results if not result.passed]
    errors = sum(result.trace is None for result in failed)
    counts = {"tests": len(results), "failures": len(failed) - errors, "errors": errors}
    suite = Element("testsuite", {"name": "perdure", **{name: str(count) for name, count in counts.items()}})
    for result in results:
        file, seconds = Path(result.name), result.trace.seconds if result.trace else 0
        case = SubElement(suite, "testcase", classname=file.parent.stem, name=file.stem, time=f"{seconds:.3f}")
        if result.faults:
            fault = SubElement(case, "failure" if result.trace else "error", message=result.faults[0])
            fault.text = "\n".join(result.faults)
    return _NOT_XML.sub("\ufffd", tostring(suite, encoding="unicode"))
