"""The daily digest and the writing chain, on real Temporal: with a scripted model, and with the small real one."""

import re

import pytest

from perdure.testing import Fail
from tests.kit.project import until

RSS = """<?xml version="1.0" encoding="UTF-8"?><rss version="2.0"><channel><title>Feed</title>
<item><title>Tides [rise]</title><link>/tides?utm_medium=rss</link>
<description>&lt;p&gt;High.&lt;/p&gt;</description></item>
<item><title>Poison</title><link>/poison</link><description>The model refuses this one.</description></item>
</channel></rss>"""
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom">
<entry><title>Tides again</title><link href="/tides"/><summary>High.</summary></entry>
<entry><title>潮汐</title><link rel="self" href="/x"/><link href="/zh"/><content>很高。</content></entry></feed>"""
PAGE = "<html><head><title>Lamps &amp; wicks</title><script>track()</script></head><body><p>Trim them.</p></body>"


@pytest.fixture
def shipped(project, client):
    async def run(flow, inputs=None):
        if not project.processes:
            project.copy_examples()
            project.spawn_worker()
            await until(client.workers)
        return await client.run(flow, inputs)

    return run


def prompts(model):
    return [request["messages"][-1]["content"] for request in model.requests]


def editor(body):
    prompt = body["messages"][-1]["content"]
    if "Poison" in prompt:
        return Fail(400, "Refused.")
    if "keywords" in prompt:
        return {"keywords": ["one", "two"]}
    if "Summarise" in prompt:
        return f"About {prompt.splitlines()[0]}."
    return {"label": "science" if "Moths" in prompt else "otherwise", "confidence": 0.9}


def titles(report):
    return re.findall(r"^### \[(.*)\]\(", report, re.MULTILINE)


async def test_the_digest_reads_its_sample_when_given_nothing(model, shipped, project):
    model.respond = editor
    run = await shipped("digest")
    report = (project.root / "files" / run.outputs["file"]).read_text()
    assert (run.status, run.warnings, run.outputs["report"]) == ("completed", [], report)
    assert len(titles(report)) == 3
    assert "## Science\n\n### [Moths on Harrow Fell fly earlier](https://news.example/moths)\n\nAbout Moths" in report


async def test_the_digest_fetches_feeds_and_pages_and_survives_bad_ones(model, shipped, project, site):
    project.settings(f'[http]\nallow_hosts = ["{site.host}"]')
    site.pages = {"/rss": RSS, "/atom": ATOM, "/page": PAGE, "/gone": 404, "/torn": RSS[:-20]}
    model.respond = editor
    run = await shipped("digest", {"urls": [f"http://{site.host}{path}" for path in site.pages]})
    report = run.outputs["report"]
    assert titles(report) == [r"Tides \[rise\]", "潮汐", "Lamps & wicks"]
    assert f"(http://{site.host}/zh)" in report
    gone, torn, poison = report.partition("## Left out\n\n")[2].splitlines()
    assert "404" in gone and "not valid XML" in torn and poison == "- Not summarised: Poison"
    assert [warning.node for warning in run.warnings] == ["fetched", "entries"]
    assert not any("track()" in prompt or "<p>" in prompt for prompt in prompts(model))


async def test_the_writing_chain_redoes_a_draft_and_ends_at_a_person(model, shipped, client):
    outline, vague = {"points": ["wind", "sails"]}, {"ok": False, "problem": "It is vague."}
    model.script(outline, "word " * 11, "Boats go.", vague, "Wind fills sails.", {"ok": True, "problem": ""})
    run = await shipped("writing", {"topic": "boats", "words": 10})
    assert (run.status, run.outputs) == ("completed", {"text": "Wind fills sails.", "accepted_by": "the check"})
    assert "It has 11 words" in prompts(model)[2]
    assert "Boats go." in prompts(model)[4] and "It is vague." in prompts(model)[4]

    model.script(outline, "One.", vague, "Two.", vague, "Three.", vague)
    run = await shipped("writing", {"topic": "boats"})
    assert [request.data for request in run.waiting] == [{"text": "Three."}]
    await client.approve(run, by="lead", data={"text": "Mine."})
    assert (await client.wait(run)).outputs == {"text": "Mine.", "accepted_by": "lead"}


@pytest.mark.timeout(600)
async def test_both_flows_run_on_the_small_real_model(small_model, shipped, client):
    run = await shipped("digest", {"limit": 1})
    assert (run.status, run.warnings) == ("completed", [])
    assert "moth" in run.outputs["report"].partition("/moths)")[2].lower()

    run = await shipped("writing", {"topic": "why ice floats", "words": 150})
    if run.waiting:
        await client.approve(run, by="lead")
        run = await client.wait(run)
    assert run.status == "completed", run.error
    assert "ice" in run.outputs["text"].lower()
