import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jinja2 import StrictUndefined
from jinja2.sandbox import SandboxedEnvironment

from perdure.core.expressions import QUICK_FUEL, ExpressionError, OutOfFuel, as_condition, reads, render
from perdure.core.expressions.library import FILTERS, METHODS, TESTS

NAMES = {
    "order": {"items": [1, 2], "note": None, "paid": True, "customer": {"name": "Zoë"}},
    "rows": [{"url": "b", "n": 2}, {"url": "a", "n": 1}, {"url": "B", "n": 3}],
    "text": "{{ 1 + 1 }}",
    "客户": "李",
}


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ order.items }}", [1, 2]),
        ("{{ order.paid }}", True),
        ("  {{ order.paid }}\n", "  true\n"),
        ("{{ '3' }}", "3"),
        ("is {{ order.note }} {{ order.paid }} {{ order.customer }}\n", 'is null true {"name":"Zoë"}\n'),
        ("{{ 'a' ~ order.note ~ order.items }}", "anull[1,2]"),
        ("{{ [true, null] | join(',') }} {{ false | string }}", "true,null false"),
        ("{{ text }}", "{{ 1 + 1 }}"),
        ("{{ 客户 }}!", "李!"),
        ({"{{ key }}": ["{{ 1 }}", 2]}, {"{{ key }}": [1, 2]}),
        ("{{ [gone.a.b | default(1), order.x.y | d(2), order.note | default(3), order.note.x | d(4)] }}", [1, 2, 3, 4]),
        ("{{ [0 | default(1), 0 | default(1, true), [] | first | default('none')] }}", [0, 1, "none"]),
        ("{{ [gone is defined, order.note is defined, order.paid is defined] }}", [False, False, True]),
        ("{{ order.customer.items() }}", [["name", "Zoë"]]),
        ("{{ order.get('x', 5) }}", 5),
        ("{{ ' a,b '.strip().split(',') }}", ["a", "b"]),
        ("{{ rows | unique(attribute='url') | map(attribute='n') }}", [2, 1]),
        ("{{ [{'a': 1, 'b': 2}, {'b': 2, 'a': 1}, 1, 1.0, '1'] | unique }}", [{"a": 1, "b": 2}, 1, "1"]),
        ("{{ rows | selectattr('x', 'defined') }}", []),
        ("{{ {'z': 'é<', 'a': 1} | tojson }}", '{"z": "é<", "a": 1}'),
        ("{{ '{\"a\": [1]}' | fromjson }}", {"a": [1]}),
        ("{{ [[1], [2, [3]], 4] | flatten }}", [1, 2, [3], 4]),
        ("{{ ['a', 'b'] | zip([1, 2]) | dict | combine({'c': 3}) }}", {"a": 1, "b": 2, "c": 3}),
        ("{{ 'a/b c' | urlencode }}", "a%2Fb%20c"),
        ("{{ '%.2f %s' | format(1, none) }} {{ '{:,}'.format(1000) }}", "1.00 null 1,000"),
        ("a{{ 'b' if false }}", "a"),
        ("{{ {1: 'a'}[1] }}", "a"),
        ("{% set o = order %}{% set o.paid = 1 %}{{ o.paid }}", "1"),
    ],
)
def test_a_template_gives_plain_json_and_leaves_its_data_alone(template, expected):
    names = copy.deepcopy(NAMES)
    assert json.dumps(render(template, names)) == json.dumps(expected)
    assert names == NAMES


@pytest.mark.parametrize(
    "template",
    [
        "{% for r in rows if r.n > 1 %}{{ loop.index }}/{{ loop.length }}{{ r.url }}{% else %}none{% endfor %}",
        "{% for r in [] %}x{% else %}none{% endfor %}",
        "{% set a = 1 %}{% for r in rows %}{% set a = a + 1 %}{{ a }}{% endfor %}{{ a }}",
        "{% set ns = namespace(t=0) %}{% for r in rows %}{% set ns.t = ns.t + r.n %}{% endfor %}{{ ns.t }}",
        "{% set a %}x{{ 1 }}{% endset %}{{ a | upper }}{# note #}{% raw %}{{ b }}{% endraw %}",
        "{% if rows | length > 5 %}a{% elif 1 < 2 <= 2 %}b{% else %}c{% endif %}",
        "{% for url, group in rows | groupby('url') %}{{ url }}{{ group | sum(attribute='n') }}{% endfor %}",
        "{% for g in rows | groupby('url') %}{{ g.grouper }}{{ g.list | length }}{% endfor %}",
        "{{ rows | sort(attribute='url,n', reverse=true) | join('-', attribute='n') }}.",
        "{{ (rows | max(attribute='n')).url }}{{ range(9) | select('odd') | map('string') | join }}",
        "{{ 'one two three four' | truncate(9, leeway=0) | title | center(20) | replace(' ', '_', 2) }}.",
        "{{ 'a\nb' | indent(2) }}{{ '<b>a</b> &amp;' | striptags }}{{ 2.567 | round(1, 'floor') }}{{ '7.9' | int }}",
        "{{ 'abcdef'[1:-1:2] }}{{ 7 // 2 }}{{ 2 ** 10 }}{{ -7 % 3 }}{{ 'a b c' | wordwrap(3) | wordcount }}",
    ],
)
def test_text_agrees_with_jinja(template):
    assert render(template, NAMES) == SandboxedEnvironment(undefined=StrictUndefined).from_string(template).render(
        NAMES
    )


@pytest.mark.parametrize(
    ("template", "words"),
    [
        (
            "{{ order.custmer.name }}",
            "`{{ order.custmer.name }}`: there is no field 'custmer'. Did you mean 'customer'?",
        ),
        ("one\ntwo {{ ordr }}", "`two {{ ordr }}`: there is no name 'ordr'. Did you mean 'order'?"),
        ("{{ [{'a': order.x}] }}", "no field 'x'"),
        ("{{ order.x | length }}", "no field 'x'"),
        ("{% if order.x %}a{% endif %}", "no field 'x'"),
        ("{{ rows | map(attribute='ur') }}", "Did you mean 'url'?"),
        ("{{ order.items[2] }}", "no item 2 in a list of length 2"),
        ("{{ text.upper }}", "text has no field 'upper'"),
        ("{{ text.__class__ }}", "text has no field '__class__'"),
        ("{{ '{0.__class__}'.format(1) }}", "plain name or number"),
        ("{{ range }}", "no name 'range'"),
        ("{{ order.items.append(1) }}", "no method 'append'"),
        ("{{ rows | random }}", "no filter 'random'"),
        ("{{ lipsum() }}", "no function 'lipsum'"),
        ("{{ len(rows) }}", "x | length"),
        ("{% macro m() %}{% endmacro %}", "only the tags"),
        ("{% include 'x' %}", "only the tags"),
        ("{% for a in rows recursive %}{% endfor %}", "without recursion"),
        ("{{ 'a' + 1 }}", "Join text with ~"),
        ("{{ 1 / 0 }}", "division by zero"),
        ("{{ 1e308 * 10 }}", "finite"),
        ("{{ 'abc' | int }}", "'abc' is not a number"),
        ("{{ " + "(" * 2000 + "1" + ")" * 2000 + " }}", "too deeply nested"),
    ],
    ids=lambda value: value[:40],
)
def test_a_mistake_is_an_error_that_names_its_cause(template, words):
    with pytest.raises(ExpressionError) as caught:
        render(template, NAMES)
    assert words in caught.value.message
    assert caught.value.code == "expression"


@pytest.mark.parametrize(
    "template",
    [
        "{{ 'a' * 10 ** 12 }}",
        "{{ [1] * 10 ** 12 }}",
        "{{ 9 ** (9 ** 9) }}",
        "{{ range(10 ** 12) }}",
        "{{ 'a' | center(10 ** 12) }}",
        "{{ 'a\nb' | indent(10 ** 12) }}",
        "{{ '%999999999999d' % 1 }}",
        "{{ '{:{}}'.format(1, 10 ** 12) }}",
        "{{ [1] | batch(10 ** 12, 0) }}",
        "{{ ('a' * 10 ** 5) | replace('a', 'b' * 10 ** 5) }}",
        "{{ range(10 ** 4) | join('b' * 10 ** 6) }}",
        "{{ [[[0] * 10 ** 4] * 10 ** 4] * 10 ** 4 }}",
        "{{ [[0] * 10 ** 5] * 10 ** 5 == [[0] * 10 ** 5] * 10 ** 5 }}",
        "{% set r = range(10 ** 4) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}",
        "{% set n = namespace(s='a') %}{% for a in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
    ],
)
def test_a_runaway_runs_out_of_fuel(template):
    with pytest.raises(OutOfFuel):
        render(template, {}, fuel=20 * QUICK_FUEL)


def test_large_data_needs_the_full_fuel_and_fits_in_it():
    names = {"text": "ab" * 2**25, "rows": [{"n": n % 50_000} for n in range(100_000)]}
    work = ["{{ ('x' ~ text | upper) | length }}", "{{ rows | unique(attribute='n') | sort(attribute='n') | length }}"]
    assert render(work, names) == [2**26 + 1, 50_000]
    assert render("{{ rows }}", names, fuel=QUICK_FUEL) is names["rows"]
    for template in work:
        with pytest.raises(OutOfFuel):
            render(template, names, fuel=QUICK_FUEL)


VALUES = st.recursive(
    st.sampled_from([None, True, 0, -1, 3, 10**12, 1.5, "", "a", "%s {}", "upper", "defined", "²"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=5,
)
CALLS = [f"a | {name}" for name in FILTERS] + [f"a.{name}" for name in METHODS]
CALLS += [f"a is {name}" for name in TESTS if name.isalpha()]


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(VALUES, VALUES, VALUES)
def test_any_call_on_any_data_gives_json_or_an_expression_error(a, b, c):
    for call in CALLS:
        for arguments in ("()", "(b)", "(b, c)"):
            try:
                result = render("{{ " + call + arguments + " }}", {"a": a, "b": b, "c": c}, fuel=QUICK_FUEL)
            except ExpressionError:
                continue
            assert json.loads(json.dumps(result, allow_nan=False)) == result


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (["{{ b.x.y }} {{ a['k'] }}", {"key": "{{ c[d] }}"}], "b.x a.k c d"),
        ("{{ a.x.y | default(b) }}", "a.x? b"),
        ("{{ a[i] | d(1) }} {{ b | upper | default('') }} {{ c | first | d }}", "a? i b c?"),
        ("{% if a is defined %}{{ a.x }}{{ b }}{% endif %}", "a? a.x? b"),
        ("{% if a is undefined %}{% elif a.y %}{% else %}{{ a.x }}{% endif %}", "a? a.y? a.x?"),
        ("{{ a is defined or a.x }}", "a? a.x"),
        ("{{ a.x if a is defined and b else 0 }}", "a.x? a? b"),
        ("{{ errors.a is defined and errors.a.code == errors.b.code }}", "errors.a? errors.b"),
        ("{% set s = s %}{% for x in range(n) %}{{ x ~ s ~ loop.index }}{% endfor %}{{ x }}", "s n x"),
        ("{{ a.items() }} {{ null }}", "a"),
    ],
)
def test_reads_lists_free_names_and_marks_those_that_may_be_absent(template, expected):
    shown = [read.name + (f".{read.field}" if read.field else "") + "?" * read.soft for read in reads(template)]
    assert " ".join(shown) == expected


def test_a_condition_is_bare_or_one_expression():
    assert [as_condition(c) for c in ("a > 1", "{{ a }}\n", False)] == ["{{ a > 1 }}", "{{ a }}", False]
    assert render(as_condition("'{{' in a"), {"a": "{{"}) is True
    with pytest.raises(ValueError, match=r"always true.*\{\{ a > 1 \}\}"):
        as_condition("{{ a }} > 1")
