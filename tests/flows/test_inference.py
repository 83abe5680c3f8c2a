"""The checker's types are held against what expressions really give."""

import random

from perdure.core.expressions import ExpressionError, render
from perdure.core.expressions.syntax import parse
from perdure.core.types import to_schema
from perdure.core.types.conform import validator
from perdure.flows.filters import FILTER_TYPES, METHOD_TYPES
from perdure.flows.inference import Inference

TYPES = to_schema({"s": "string", "n": "integer", "x": "number", "o": {"a": "string"}, "rows": [{"a": "number"}]})
NAMES = {"s": "12", "n": 3, "x": 1.5, "o": {"a": "b"}, "rows": [{"a": 1}, {"a": 2.5}]}
ATOMS = [*NAMES, "2", "'a'", "true", "[1, 2]", "['a']", "{'a': 1}"]
FORMS = [f"(@ {sign} @)" for sign in ("+", "-", "*", "/", "//", "%", "~", "and", "or", "<", "==", "in")]
FORMS += ["(@).a", "(@)[0]", "(@)[:1]", "(-@)", "[@, @]", "(@ if @ else @)", "(@ | default(@))", "(@ | int(@))"]
FORMS += ["(@ | map(attribute='a'))", "(@ | map('string'))", "(@ | selectattr('a'))", "(@ | sum(attribute='a'))"]
FORMS += [f"(@ | {name})" for name in FILTER_TYPES] + [f"(@).{name}()" for name in METHOD_TYPES]


def expression(rng, depth):
    if not depth:
        return rng.choice(ATOMS)
    first, *rest = rng.choice(FORMS).split("@")
    return first + "".join(expression(rng, rng.randrange(depth)) + part for part in rest)


def test_an_expression_that_passes_the_checker_gives_a_value_of_its_type():
    rng, compared = random.Random(1), 0
    for _ in range(4000):
        text = "{{ " + expression(rng, 3) + " }}"
        try:
            value = render(text, NAMES)
        except ExpressionError:
            continue
        problems = []
        inference = Inference(
            lambda name, *_: TYPES["properties"][name], lambda *p, to=problems: to.append(p), frozenset()
        )
        found = inference.of(parse(text).tree)
        # Only a part that was never evaluated, as on an emptied list, can be wrong in an expression that ran.
        assert not problems or any(word in text for word in (" if ", " and ", " or ", "reject")), (text, problems)
        assert validator(found).is_valid(value), (text, found, value)
        compared += 1
    assert compared > 1000
