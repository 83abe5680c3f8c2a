import pytest

from perdure.core.expressions import ExpressionError, render
from perdure.core.urls import quoting_data, written_origin

DATA = {"base": "http://h:1/v1", "id": "a/b?é", "host": "h:80", "evil": "h@e/", "no": False, "query": {"a": "x&"}}
ID = "a%2Fb%3F%C3%A9"


@pytest.mark.parametrize(
    ("template", "url"),
    [
        ("{{ base }}/{{ id }}", "http://h:1/v1/ID"),
        ("{{ base }}{{ id }}", "http://h:1/v1ID"),
        ("http://{{ host }}/{{ host }}", "http://h:80/h%3A80"),
        ("http://{{ evil }}.example:{{ evil }}/", "http://h%40e%2F.example:h%40e%2F/"),
        ("http://h/{% if no %}z{% else %}{{ id }}{% endif %}", "http://h/ID"),
        ("{% if no %}{{ base }}{% else %}{{ base }}/q{% endif %}/{{ id }}", "http://h:1/v1/q/ID"),
        ("http://h{% for x in [id, 1] %}/{{ x }}{% endfor %}", "http://h/ID/1"),
        ("{% set z = id %}{{ base }}/{{ z }}", "http://h:1/v1/ID"),
        ("{% set z %}{{ id }}{% endset %}{{ base }}/{{ z }}", "http://h:1/v1/ID"),
        ("http://h/ {{- id -}} /x", "http://h/ID/x"),
        ("http://h/{{ '}}' ~ id }}", "http://h/%7D%7DID"),
        ("http://h/{% raw %}{{a}}{% endraw %}{# {{ b }} #}{{ id }}", "http://h/{{a}}ID"),
        ("http://h/{{ id | urlencode }}?{{ query | urlencode }}", "http://h/ID?a=x%26"),
        ("http://h/{{ id if no }}{{ (id if not no) }}", "http://h/ID"),
        ("http://h/{{ id | safe }}", "http://h/a/b%3F%C3%A9"),
    ],
)
def test_data_is_encoded_once_however_it_gets_in(template, url):
    assert render(quoting_data(template), DATA) == url.replace("ID", ID)


@pytest.mark.parametrize(
    "url", ["{{ a }}/x", "http://h{{ a }}", "http://h:{{ a }}/", "http://h{% if a %}.e{% endif %}/"]
)
def test_a_host_that_data_can_change_does_not_count_as_written(url):
    assert written_origin(url) is None


@pytest.mark.parametrize("nothing", ["", None])
@pytest.mark.parametrize("ending", ["", "/posts", "?all"])
def test_an_empty_segment_does_not_stand_for_the_collection(nothing, ending):
    with pytest.raises(ExpressionError, match="required"):
        render(quoting_data("http://h/users/{{ id }}" + ending), {"id": nothing})
    assert render(quoting_data("http://h/{{ id }}users?q=/{{ id }}"), {"id": ""}) == "http://h/users?q=/"
