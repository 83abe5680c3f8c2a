"""Each node kind on real Temporal and Postgres, alone and nested."""

import json

from perdure.testing import Fail
from tests.kit.project import until


def values(project, tool):
    return [entry["value"] for entry in project.ledger(tool)]


async def test_all_kinds_nest_and_cross_rollovers(project, model, site):
    project.settings("[limits]\nhistory_events = 20")
    project.flow(
        """
        inputs: {n: integer, pad: string}
        nodes:
          grow:
            type: loop
            max: 5
            nodes:
              twice: {type: code, code: n * 2, args: {n: "{{ previous or inputs.n }}"}, output: integer}
              heavy: {type: tool, tool: kit.echo, args: {value: "{{ inputs.pad }}{{ twice }}"}}
            result: "{{ heavy[5000:] | int }}"
            until: twice > 10
        outputs: {grown: "{{ grow }}"}
        """,
        "grow",
    )
    project.flow(
        """
        inputs: {pad: string}
        nodes:
          each:
            type: map
            over: [1, 2, 3]
            nodes:
              size: {type: branch, cases: {even: item is even}}
              small: {type: flow, after: size.otherwise, flow: grow, inputs: {n: "{{ item }}", pad: "{{ inputs.pad }}"}}
              asked: {type: http, after: size.even, url: "http://HOST/{{ item }}"}
              nap: {type: wait, after: asked, for: 10ms}
              signed: {type: approval, after: nap, title: "{{ asked.body.path }}"}
              paid: {type: tool, after: signed, tool: kit.pay, args: {amount: "{{ item }}"}}
              either: {type: join, of: [small, paid]}
          go: {type: wait, after: each, event: go, output: string}
          told: {type: llm, prompt: "{{ go }} {{ each }}"}
        outputs: {each: "{{ each }}", told: "{{ told }}"}
    """.replace("HOST", site.host)
    )
    async with project.working() as client:
        run = await client.run("main", {"pad": "x" * 5000})
        assert [(request.id, request.title) for request in run.waiting] == [("each.1.signed", "/2")]
        await client.send(run, "go", "now")
        await client.approve(run)
        run = await client.wait(run, to_end=True)
        executions = [e async for e in client.connection.temporal.list_workflows(f"WorkflowId = '{run.id}'")]
    assert run.outputs["each"] == [{"grown": 16}, {"paid": 2}, {"grown": 12}]
    assert json.loads(run.outputs["told"].partition("now ")[2]) == run.outputs["each"]
    assert (values(project, "pay"), len(site.seen), len(model.requests)) == ([2], 1, 1)
    assert len(executions) > 1


async def test_a_join_runs_once_when_both_paths_run_and_words_stay_words(project, working):
    project.flow("""
        nodes:
          left: {type: branch, cases: {yes: true}, ends: [otherwise]}
          right: {type: branch, cases: {no: false, on: true}, ends: [no, otherwise]}
          slow: {type: tool, after: left.yes, tool: kit.look, args: {value: slow, gate: slow}}
          quick: {type: tool, after: right.on, tool: kit.look, args: {value: off}}
          both: {type: join, of: [slow, quick]}
          once: {type: tool, tool: kit.send, args: {value: ["{{ both }}", "{{ right }}", "{{ quick }}"]}}
    """)
    run = await working.start("main")
    await until(lambda: len(project.ledger("look")) == 2)
    assert project.ledger("send") == []
    project.open_gate("slow")
    assert (await working.wait(run)).status == "completed"
    assert values(project, "send") == [["slow", "on", "off"]]


async def test_a_retry_redoes_only_the_items_and_fallbacks_that_failed(project, working):
    project.flow("""
        nodes:
          each:
            type: map
            over: [a, b, c, d]
            on_error: skip
            nodes:
              first: {type: tool, tool: kit.look, args: {value: "{{ item }}"}}
              second: {type: tool, if: index is odd, tool: kit.broken, args: {value: "{{ first }}", until: fixed}}
            result: "{{ second | default(first) }}"
          spare: {type: tool, tool: kit.broken, args: {value: real, until: fixed}, fallback: spare}
        outputs: {each: "{{ each }}", failed: "{{ errors.each.items | map(attribute='index') }}", spare: "{{ spare }}"}
    """)
    run = await working.run("main")
    assert run.outputs == {"each": ["a", None, "c", None], "failed": [1, 3], "spare": "spare"}
    assert {warning.node for warning in run.warnings} == {"each", "spare"}
    project.open_gate("fixed")
    run = await working.wait(await working.retry(run))
    assert (run.outputs, run.warnings) == ({"each": ["a", "b", "c", "d"], "failed": [], "spare": "real"}, [])
    assert sorted(values(project, "look")) == ["a", "b", "c", "d"]
    assert sorted(values(project, "broken")) == ["b", "b", "d", "d", "real", "real"]


async def test_a_failed_map_keeps_its_finished_items_for_a_retry(project, working):
    project.flow("""
        nodes:
          each:
            type: map
            over: [0, 1, 2, 3]
            concurrency: 1
            nodes:
              bad: {type: tool, if: item == 2, tool: kit.broken, args: {until: fixed}}
              sent: {type: tool, tool: kit.send, args: {value: "{{ bad | default(item) }}"}}
    """)
    run = await working.run("main")
    assert (run.status, run.error.node, values(project, "send")) == ("failed", "each.2.bad", [0, 1])
    project.open_gate("fixed")
    assert (await working.wait(await working.retry(run))).status == "completed"
    assert values(project, "send") == [0, 1, 2, 3]


async def test_a_cache_is_shared_between_runs_and_never_covers_a_write(project, working, model):
    project.flow("""
        inputs: {word: string}
        nodes:
          own: {type: llm, prompt: "{{ inputs.word }}", cache: 1h}
          fresh: {type: tool, tool: kit.look, args: {value: fresh}}
          body:
            type: loop
            max: 2
            cache: 1h
            nodes:
              read: {type: tool, tool: kit.look, args: {value: "{{ inputs.word }}"}}
              write: {type: tool, tool: kit.put, args: {value: "{{ read }}"}}
    """)
    for word in ("one", "one", "two"):
        assert (await working.run("main", {"word": word})).status == "completed"
    assert sorted(values(project, "look")) == ["fresh"] * 3 + ["one", "two"]
    assert (len(model.requests), len(project.ledger("put"))) == (2, 6)


async def test_defaults_reach_the_calls_and_a_failure_takes_its_exit(project, working, model):
    project.flow("""
        inputs: {tone: string}
        defaults: {system: "Be {{ inputs.tone }}.", max_tokens: 7, retry: {attempts: 2, delay: 1ms, jitter: 0s}}
        nodes:
          asked: {type: map, over: [1], nodes: {a: {type: llm, prompt: hello}}}
          gives_up: {type: tool, tool: kit.flaky, args: {value: a, failures: 2}}
          why: {type: value, value: "{{ errors.gives_up.message }}"}
          patient:
            type: map
            over: [b]
            retry: {attempts: 3}
            nodes: {a: {type: tool, tool: kit.flaky, args: {value: b, failures: 2}}}
        outputs: {why: "{{ why }}", patient: "{{ patient }}"}
    """)
    run = await working.run("main", {"tone": "brief"})
    assert "not yet" in run.outputs["why"] and run.outputs["patient"] == ["b"]
    assert sorted(values(project, "flaky")) == ["a", "a", "b", "b", "b"]
    (request,) = model.requests
    assert (request["messages"][0]["content"], request["max_tokens"]) == ("Be brief.", 7)


async def test_a_body_that_outlasts_its_timeout_is_stopped(project, working):
    project.flow("""
        nodes:
          slow: {type: loop, timeout: 300ms, fallback: late, nodes: {a: {type: tool, tool: kit.look, args: {gate: g}}}}
        outputs: {slow: "{{ slow }}"}
    """)
    run = await working.run("main")
    project.open_gate("g")
    assert (run.outputs, [warning.code for warning in run.warnings]) == ({"slow": "late"}, ["timeout"])


async def test_an_environment_forbids_writes_and_named_tools(project, model, monkeypatch, site):
    project.settings('[environments.safe]\nforbid_writes = true\nforbid_tools = ["tests.*.look"]')
    monkeypatch.setenv("PERDURE_ENV", "safe")
    project.flow(
        """
        nodes:
          a: {type: tool, tool: kit.send, ends: error}
          b: {type: tool, tool: kit.look, ends: error}
          c: {type: http, method: post, url: "http://HOST/", ends: error}
          d: {type: tool, tool: kit.echo, args: {value: allowed}}
        outputs: {said: ["{{ errors.a.code }}", "{{ errors.b.code }}", "{{ errors.c.code }}", "{{ d }}"]}
    """.replace("HOST", site.host)
    )
    async with project.working() as client:
        assert (await client.run("main")).outputs == {"said": ["forbidden"] * 3 + ["allowed"]}
    assert project.ledger() == site.seen == []


async def test_the_file_tools_stay_inside_their_folder(project, working):
    project.flow("""
        inputs: {path: string}
        nodes:
          written: {type: tool, tool: perdure.files.write, args: {path: "{{ inputs.path }}", text: "é\\n"}}
          added: {type: tool, tool: perdure.files.append, args: {path: "{{ written.path }}", text: more}}
          read: {type: tool, tool: perdure.files.read, args: {path: "{{ added.path }}"}}
        outputs: {read: "{{ read }}"}
    """)
    assert (await working.run("main", {"path": "notes/a.txt"})).outputs == {"read": "é\nmore"}
    run = await working.run("main", {"path": "../a.txt"})
    assert run.error.node == "written" and "outside the files folder" in run.error.message
    assert not (project.root / "a.txt").exists()


async def test_http_encodes_data_and_lets_it_choose_only_allowed_hosts(project, model, site):
    project.flow("""
        inputs: {host: string, id: string}
        nodes:
          sent:
            type: http
            method: POST
            url: "http://{{ inputs.host }}/{% for n in [1] %}{{ inputs.id }}{% endfor %}?a={{ inputs.id }}"
            query: {v: 1.10}
            headers: {X-Id: 007}
            json: {id: "{{ inputs.id }}", n: 1e3}
            output: {path: string, sent: string}
        outputs: {body: "{{ sent.body }}"}
    """)
    inputs = {"host": site.host, "id": 'a/b?c&d=#"'}
    async with project.working() as client:
        assert (await client.run("main", inputs)).error.code == "forbidden_host"
    project.settings(f'[http]\nallow_hosts = ["{site.host}"]')
    async with project.working() as client:
        run = await client.run("main", inputs)
    (request,) = site.seen
    assert (request.url.parts, dict(request.query)) == (("/", inputs["id"]), {"a": inputs["id"], "v": "1.10"})
    assert json.loads(run.outputs["body"]["sent"]) == {"id": inputs["id"], "n": 1000}
    assert request.headers["X-Id"] == "007" and request.headers["Idempotency-Key"]


async def test_code_has_no_files_and_a_number_reaches_a_tool_as_its_type(project, working):
    project.flow("""
        nodes:
          peek: {type: code, code: "open('perdure.toml').read()", ends: error}
          text: {type: tool, tool: kit.text, args: {size: 1e3, seed: 007}}
          count: {type: code, code: "[len(text), text[:4]]", args: {text: "{{ text }}"}}
        outputs: {peek: "{{ errors.peek.code }}", count: "{{ count }}"}
    """)
    assert (await working.run("main")).outputs == {"peek": "code_failed", "count": [1000, "0070"]}


async def test_classify_tries_rules_then_the_model_then_a_person_then_its_fallback(project, working, model):
    project.flow("""
        inputs: {text: string}
        nodes:
          intent:
            type: classify
            text: "{{ inputs.text }}"
            labels: {refund: Money back, question: A question}
            rules: {refund: [money back], question: '/\\?$/'}
            min_confidence: 0.3
            confirm_below: 0.7
            fallback: question
            ends: [refund, question, otherwise]
        outputs: {label: "{{ intent.label }}"}
    """)

    async def label(text, *replies):
        model.script(*replies)
        run = await working.run("main", {"text": text})
        if run.waiting:
            await working.approve(run)
        return (await working.wait(run)).outputs["label"], [request.title for request in run.waiting]

    assert await label("My MONEY back, please") == ("refund", [])
    assert model.requests == []
    assert await label("Money back?", {"label": "refund", "confidence": 0.5}) == ("refund", ["Is this about refund?"])
    assert await label("Hm", {"label": "refund", "confidence": 0.2}) == (None, [])
    assert await label("Hm", Fail(400, "No.")) == ("question", [])
