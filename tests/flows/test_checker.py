"""Each case is a flow's nodes. A line that ends in `# CODE words` must get that problem, and no other line any."""

import re
from textwrap import dedent, indent

import pytest

HEAD = """\
name: main
inputs:
  text: string
  n: integer
  note: string?
  user?: {name: string, tags: [string]}
  rows: [{url: string, score: number?}]
  blob: any
nodes:
"""
PAY = "type: tool, tool: shop.refund, args: {order: a, amount: 1}"

CASES = {
    "misspelt names and fields": """
        a: {type: value, value: "{{ inputs.txt }}"}  # unknown_field Did you mean 'text'?
        b: {type: value, value: "{{ text }}"}  # unknown_name inputs.text
        c: {type: tool, tool: shop.find, args: {order: x}}
        d: {type: value, value: "{% for r in c %}{{ r.reciept }}{% endfor %}"}  # unknown_field 'receipt'
        e: {type: value, value: "{{ inputs.rows | map(attribute='uri') }}"}  # unknown_field 'url'
        f: {type: value, value: "{{ inputs.user.nane | default('') }}"}  # unknown_field 'name'
        g: {type: llm, prompt: hi}
        h: {type: value, value: "{{ g.amount }}"}  # unknown_field 'output'
        i: {type: value, value: "{{ run.idd }}"}  # unknown_field 'id'
        j: {type: value, value: "{{ errors.g.mesage }}"}  # unknown_field 'message'
        k: {type: value, value: "{{ errors }}"}  # unknown_name errors.NODE
        l:
          type: llm
          prompt: |
            Fine: {{ inputs.text }}
            Not: {{ inputs.text | uper }}  # expression 'upper'
    """,
    "arguments": """
        a: {type: tool, tool: shop.find, args: {order: "{{ inputs.n }}"}}  # wrong_type must be string
        b: {type: tool, tool: shop.find, args: {ordr: x}}  # unknown_field Did you mean 'order'?
        c: {type: tool, tool: shop.find}  # missing_field 'order'
        d: {type: tool, tool: shop.find, args: {order: 12}}  # wrong_type quotes
        e: {type: tool, tool: shop.find, args: {order: x, limit: "n is {{ inputs.n }}"}}  # wrong_type keeps its type
        f: {type: tool, tool: shop.find, args: {order: x, limit: 1.5}}  # wrong_type integer
        g: {type: tool, tool: shop.find, args: "{{ {'order': inputs.rows} }}"}  # wrong_type args.order
        h: {type: tool, tool: shop.fnd}  # unknown_tool shop.find
        i: {type: tool, tool: shop.find, args: {order: 007, limit: "{{ inputs.blob.x[0] }}"}}
        j: {type: map, over: "{{ inputs.text }}", nodes: {x: {type: value, value: "{{ item.a }}"}}}  # wrong_type over
    """,
    "operators": """
        a: {type: value, value: "{{ inputs.text + 1 }}"}  # wrong_type ~
        b: {type: value, value: 1, if: inputs.text > 3}  # wrong_type order
        c: {type: value, value: "{{ inputs.n | length }}"}  # wrong_type length
        d: {type: value, value: 1, if: "{{ inputs.n }} > 1"}  # bad_setting always true
        e: {type: classify, text: x, labels: {yes: a, no: b}, ends: [yes, no, otherwise]}
        f: {type: value, value: 1, if: e.label == 'ye'}  # never_equal 'yes'
    """,
    "optional values used as if present": """
        a: {type: tool, tool: shop.find, args: {order: "{{ inputs.note }}"}}  # maybe_null default
        b: {type: value, value: "{{ inputs.user.name }}"}  # maybe_null inputs.user
        c: {type: value, value: "{{ inputs.rows[0].score * 2 }}"}  # maybe_null '*'
        d: {type: value, value: "{% if not inputs.user %}{{ inputs.user.name }}{% endif %}"}  # maybe_null
        e: {type: map, over: [1], on_error: skip, nodes: {x: {type: value, value: {v: 1}}}}
        f: {type: value, value: "{{ e | map(attribute='v') }}"}  # maybe_null select
        g: {type: value, value: "{{ e | select | map(attribute='v') }} {{ errors.e.items[0].message }}"}
        h: {type: llm, prompt: x, output: {v: number}}
        i: {type: value, after: h.error, value: "{{ h.v }}"}  # unknown_field null
    """,
    "narrowing": """
        a: {type: value, value: "Null in text is fine: {{ inputs.note }} {{ inputs.note ~ '' }}"}
        b: {type: tool, tool: shop.find, if: inputs.note, args: {order: "{{ inputs.note }}"}}
        c: {type: tool, tool: shop.find, after: b, args: {order: "{{ inputs.note }}"}}
        d: {type: tool, tool: shop.find, args: {order: "{{ inputs.note or 'x' }}"}}
        e: {type: value, value: "{{ inputs.user and inputs.user.name }} {{ inputs.user.name | default('') | upper }}"}
        f: {type: value, value: "{% if inputs.user is none %}-{% else %}{{ inputs.user.name }}{% endif %}"}
        g: {type: value, value: "{% for r in inputs.rows if r.score != null %}{{ r.score + 1 }}{% endfor %}"}
        h: {type: branch, cases: {nobody: not inputs.user, ann: inputs.user.name == 'Ann'}, ends: [nobody, ann]}
        i: {type: map, after: h.otherwise, over: [1], nodes: {x: {type: value, value: "{{ inputs.user.name }}"}}}
        j: {type: value, value: "{% for r in inputs.rows | selectattr('score') %}{{ r.score + 1 }}{% endfor %}"}
        k: {type: value, value: "{{ inputs.note is defined }}"}
        l: {type: value, if: k, value: "{{ inputs.note | upper }}"}
        m: {type: value, if: inputs.note | default('') | length > 0, value: "{{ inputs.note.strip() }}"}
        n: {type: value, value: "{% set u = inputs.user %}{{ u.name if u else '' }}"}
        o: {type: value, value: "{% for g in inputs.rows | groupby('url') %}{{ g.grouper }}{{ g.list }}{% endfor %}"}
        p: {type: value, value: "{{ inputs.note | length if inputs.note in ['a', 'b'] else 0 }}"}
    """,
    "wires": """
        fork: {type: branch, cases: {big: inputs.n > 9, small: inputs.n < 2}}
        a: {type: value, after: fork.big, value: 1}
        b: {type: value, after: fork.smal, value: 1}  # unknown_exit 'small'
        c: {type: value, after: frok, value: 1}  # unknown_node 'fork'
        other: {type: branch, cases: {x: true, y: true}, ends: y}  # forgotten_exit other.otherwise
        d: {type: value, after: other.x, value: 1}
    """,
    "nodes that can never run": """
        fork: {type: branch, cases: {big: inputs.n > 9}}
        a: {type: value, after: fork.big, value: 1}
        b: {type: value, after: fork.otherwise, value: 1}
        both: {type: value, value: "{{ a + b }}"}  # never_runs 'fork.big' and 'fork.otherwise'
        later: {type: value, value: "{{ both }}"}
        soft: {type: value, value: "{{ a | default(0) + b | default(0) }}"}
        wait: {type: approval, title: x}
        late: {type: value, after: wait.expired, value: 1}  # never_runs timeout
        each:
          type: loop
          nodes:
            f: {type: branch, cases: {x: round > 1}}
            p: {type: value, after: f.x, value: 1}
            q: {type: value, after: f.otherwise, value: 1}
          result: "{{ p or q }}"  # never_runs always null
    """,
    "cycles": """
        a: {type: value, value: "{{ c }}"}  # cycle a -> b -> c -> a
        b: {type: value, after: a, value: 1}
        c: {type: value, value: "{{ b }}"}
        behind: {type: value, value: "{{ c }} {{ inputs.nope }}"}  # unknown_field
        own: {type: value, value: "{{ own }}"}  # cycle own -> own
    """,
    "bodies": """
        top: {type: value, value: 1}
        each:
          type: map
          over: "{{ inputs.rows }}"
          nodes:
            a: {type: value, value: "{{ item.ulr }} {{ index + top }}"}  # unknown_field 'url'
            b: {type: value, after: top, value: 1}  # unknown_node outside
            item: {type: value, value: 1}  # reserved_name
            c: {type: value, value: {v: 1}}
        out: {type: value, value: "{{ a }}"}  # unknown_name inside 'each'
        typed: {type: value, value: "{{ each[0].w }}"}  # unknown_field
        run: {type: value, value: 1}  # reserved_name
        my-node: {type: value, value: 1}  # bad_name
    """,
    "failure settings": """
        a: {type: tool, tool: shop.send, args: {text: x}, retry: {attempts: 3}}  # unsafe_retry
        b: {type: tool, tool: shop.send, args: {text: x}, retry: {attempts: 1}}
        c: {type: http, url: "https://a.example", method: post, cache: 1h}  # bad_cache
        d: {type: http, url: "https://a.example", method: put, idempotent: true, retry: {attempts: 3}}
        e: {type: tool, tool: shop.send, args: {text: x}, fallback: null}  # bad_fallback write
        f: {type: approval, title: x, fallback: {}}  # bad_fallback approval
        g: {type: llm, prompt: x, output: {v: number}, fallback: {v: none}}  # wrong_type
        h: {type: llm, prompt: x, fallback: y}  # bad_fallback wired
        i: {type: value, after: h.error, value: 1}
        j: {type: llm, prompt: x, cache: 1h, fallback: "Failed: {{ errors.j.message }}"}
        k: {type: approval, title: x, cache: 1h}  # bad_cache
        l: {type: loop, retry: {attempts: 2}, cache: 1h, timeout: 1m, nodes: {x: {type: value, value: 1, cache: 1h}}}
    """,
    "settings of the project": """
        a: {type: tool, tool: "mcp:dsk/get_x"}  # unknown_server 'desk'
        b: {type: tool, tool: "mcp:desk/get_x", args: {any: 1}, cache: 1m, retry: {attempts: 2}}
        c: {type: tool, tool: "mcp:desk/put_x", args: {any: "{{ b.x.y }}"}, retry: {attempts: 2}}  # unsafe_retry
        d: {type: http, url: "https://a.example", secret: crn}  # unknown_secret 'crm'
        e: {type: code, code: "x = 1"}  # bad_code expression
        f:
          type: code
          code: |
            x = 1
            x +* 2  # bad_code invalid syntax
        g:
          type: code
          args: {amount: 1}
          code: |
            import math
            def scaled(factor): return [math.floor(n * factor * late) for n in (amount,)]
            late = len("ab")
            scaled(amuont)  # unknown_name 'amount'
    """,
    "approvals": f"""
        ok: {{type: approval, title: x, timeout: 1d}}
        bare: {{{PAY}}}  # needs_approval
        behind: {{{PAY}, after: ok}}
        note: {{type: value, value: "{{{{ ok.by }}}}"}}
        further: {{{PAY}, after: note}}
        rejected: {{{PAY}, after: ok.rejected}}  # needs_approval
        expired: {{{PAY}, after: ok.expired}}  # needs_approval
        failed: {{{PAY}, after: ok.error}}  # needs_approval
        soft: {{{PAY}, if: ok is defined or true}}  # needs_approval
        free: {{type: value, value: 1}}
        either: {{type: join, of: [ok, free]}}
        joined: {{{PAY}, after: either}}  # needs_approval
        both: {{type: join, of: [ok.approved, note]}}
        safe: {{{PAY}, after: both}}
        inner: {{type: loop, nodes: {{ask: {{type: approval, title: x}}, pay: {{{PAY}, after: ask}}}}}}
        outside: {{{PAY}, after: inner}}  # needs_approval
        guarded: {{type: map, after: ok, over: [1], nodes: {{pay: {{{PAY}}}}}}}
        open: {{type: map, over: [1], nodes: {{pay: {{{PAY}}}}}}}  # needs_approval
        hook: {{type: ask, title: x, notify: {{tool: shop.refund, args: {{order: a, amount: 1}}}}}}  # needs_approval
    """,
    "one mistake causes no others": f"""
        fork: {{type: branch, cases: {{big: true}}, ends: otherwise}}
        a: {{type: llm, afer: fork.big, prompt: x}}  # unknown_key 'after'
        b: {{type: llm, promt: x}}  # unknown_key 'prompt'
        ok: {{type: aproval, title: x}}  # unknown_kind 'approval'
        pay: {{{PAY}, after: ok.approved}}
        pay2: {{{PAY}, after: okk.approved}}  # unknown_node
        c: {{type: value, value: "{{{{ a.x + b.y }}}} {{{{ inputs.nope }}}}"}}  # unknown_field
        d:
          type: map
          concurrency: many  # bad_setting whole number
          over: [1]
          nodes:
            e: {{type: value, value: "{{{{ item }}}} {{{{ inputs.nope }}}}"}}  # unknown_field
            f: {{type: llm, prompt: x, retry: {{atempts: 2}}}}  # unknown_key 'attempts'
        g: {{type: llm, prompt: x, timeout: 30}}  # bad_setting unit
        h: {{type: llm, prompt: x, output: {{v: strng}}}}  # bad_setting 'string'
        i: {{type: llm}}  # missing_key 'prompt'
        j: {{type: tool, tool: shop.find, args: [1]}}  # bad_setting a mapping or text
        k: {{type: wait}}  # bad_setting exactly one
    """,
}


@pytest.mark.parametrize("case", CASES)
def test_each_mistake_is_found_at_its_line_and_nothing_else_is(project, case):
    text = HEAD + indent(dedent(CASES[case]).lstrip("\n"), "  ")
    marks = {at: m for at, line in enumerate(text.splitlines(), 1) if (m := re.search(r"  # (\w+) ?(.*)", line))}
    problems = project.problems(re.sub(r"  # .*", "", text))
    assert [(p.line, p.code) for p in problems] == [(at, m[1]) for at, m in marks.items()], "\n".join(
        map(str, problems)
    )
    for problem in problems:
        assert marks[problem.line][2] in str(problem)


def test_the_refund_flow_is_sound_and_types_its_editable_data(project, refund):
    assert project.load(refund).data_types["refund"]["review"]["properties"] == {"amount": {"type": "number"}}


def test_a_mistake_above_the_nodes_hides_none_in_them(project, refund):
    text = (
        refund.replace("order: string", "order: strng")
        .replace("outputs:", "output:")
        .replace("claim.amount", "claim.x", 1)
    )
    assert [(p.line, p.code) for p in project.problems(text)] == [
        (5, "bad_setting"),
        (20, "unknown_field"),
        (33, "unknown_key"),
    ]
    assert [p.code for p in project.problems(refund.replace("inputs:", "input:"))] == ["unknown_key"]


def test_a_failure_hook_is_checked_and_has_no_approval(project, refund):
    hook = 'on_failure: {tool: shop.refund, args: {order: "{{ error.mesage }}", amount: 1}}'
    assert sorted(p.code for p in project.problems(refund + hook)) == ["needs_approval", "unknown_field"]


def test_a_sub_flow_needs_an_approval_on_every_path_to_it(project):
    project.write("workflows/pay.yaml", f"name: pay\nnodes:\n  pay: {{{PAY}}}")
    project.write("workflows/via.yaml", "name: via\nnodes:\n  call: {type: flow, flow: pay}")
    guarded = HEAD + "  ok: {type: approval, title: x}\n  a: {type: flow, flow: via, after: ok}\n"
    assert project.problems(guarded) == []
    [problem] = project.problems(guarded + "  b: {type: flow, flow: via}\n")
    assert (problem.file, problem.line, problem.code) == ("workflows/pay.yaml", 3, "needs_approval")
    assert "from workflows/via.yaml:3" in problem.message


def test_a_sub_flow_has_typed_inputs_and_outputs(project):
    project.write(
        "workflows/sub.yaml",
        'name: sub\ninputs: {n: integer}\nnodes: {a: {type: llm, prompt: x}}\noutputs: {said: "{{ a }}"}',
    )
    nodes = '  a: {type: flow, flow: sub, inputs: {n: x}}\n  b: {type: value, value: "{{ a.sad }}"}'
    assert [p.code for p in project.problems(HEAD + nodes)] == ["wrong_type", "unknown_field"]


def test_a_flow_may_call_itself_only_where_something_can_stop_it(project):
    project.write("workflows/other.yaml", "name: other\nnodes:\n  back: {type: flow, flow: main}")
    problems = project.problems("name: main\nnodes:\n  go: {type: flow, flow: other}")
    assert "main -> other -> main" in problems[0].message
    assert project.problems("name: main\nnodes:\n  go: {type: flow, flow: other, if: run.id == 'x'}") == []
    assert (
        project.problems("name: main\nnodes:\n  m: {type: map, over: [], nodes: {go: {type: flow, flow: main}}}") == []
    )


def test_types_that_double_at_each_node_stay_small(project):
    nodes = [
        f'  {c}{n + 1}: {{type: value, value: {{l: "{{{{ {c}{n} }}}}", r: "{{{{ {c}{n} }}}}"}}}}'
        for c in "ab"
        for n in range(80)
    ]
    ends = ["  a0: {type: value, value: 1}", "  b0: {type: value, value: 1}", "  j: {type: join, of: [a80, b80]}"]
    assert project.problems(HEAD + "\n".join(nodes + ends)) == []


@pytest.mark.parametrize(
    ("merged", "codes"),
    [
        ("a | default(b)", ["never_runs"] * 2),
        ("a | default(b | default(0))", []),
        ("a | default(always)", []),
    ],
)
def test_default_does_not_pass_for_a_join(project, merged, codes):
    flow = """
        name: main
        nodes:
          fork: {type: branch, cases: {one: true}}
          a: {type: value, after: fork.one, value: 1}
          b: {type: value, after: fork.otherwise, value: 2}
          always: {type: value, value: 3}
          merged: {type: value, value: "{{ MERGED }}"}
        outputs: {merged: "{{ MERGED }}"}
    """
    assert [problem.code for problem in project.problems(flow.replace("MERGED", merged))] == codes
