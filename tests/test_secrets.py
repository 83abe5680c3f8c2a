import json
import os
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perdure.config import Config
from perdure.secrets import Redactor

VALUE = 'x9/Qz+4 "é\\k2_77'
SETTINGS = {
    "models": {"small": {"model": "m", "api_key_env": "SMALL"}},
    "secrets": {"shop": {"env": "SHOP"}},
    "mcp": {"git": {"command": "git-server", "env": ["GIT_TOKEN", "REGION"]}},
}


@pytest.fixture
def redactor(monkeypatch):
    def make(**environment):
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", environment)
            return Redactor(Config(**SETTINGS))

    return make


@pytest.mark.parametrize("name", ["OPENAI_API_KEY", "TEMPORAL_API_KEY", "SMALL", "SHOP", "GIT_TOKEN", "PGPASSWORD"])
def test_a_secret_is_hidden_in_each_of_its_spellings(redactor, name):
    hiding = redactor(**{name: VALUE})
    for form in (VALUE, quote(VALUE, safe=""), quote_plus(VALUE), json.dumps(VALUE)[1:-1], repr(VALUE)[1:-1]):
        assert hiding.text(f"a{form}b") == "a[redacted]b"
        assert hiding.data({form: [1, {"b": f"a{form}"}]}) == {"[redacted]": [1, {"b": "a[redacted]"}]}


def test_keys_in_custom_headers_are_hidden(redactor):
    hiding = redactor(OPENAI_CUSTOM_HEADERS="Authorization: Bearer gw-12345\r\nX-Api-Key:k-67890\nX-Team: finance")
    assert hiding.text("Bearer gw-12345, k-67890, finance") == "Bearer [redacted], [redacted], finance"


def test_passwords_in_urls_are_hidden(redactor):
    hiding = redactor(PERDURE_DATABASE_URL="postgresql://app:p%40ss-w0rd@db/app")
    assert hiding.text("login p@ss-w0rd failed") == "login [redacted] failed"
    assert hiding.text("redis://:a@b@cache:1/0") == "redis://:[redacted]@cache:1/0"
    assert hiding.text("http://host:80/me@example.com") == "http://host:80/me@example.com"


@pytest.mark.parametrize(
    "environment",
    [
        {"SHOP": "postgres"},
        {"OPENAI_API_KEY": "x1"},
        {"OPENAI_API_KEY": "not-needed"},
        {"OTHER_TOKEN": "abc-1234"},
        {"SIGNING_KEY": "/etc/keys/signing.pem"},
        {"TOKEN_URL": "https://example.com/token"},
        {"REGION": "europe-west-4a"},
    ],
    ids=str,
)
def test_ordinary_values_are_left_in_results(redactor, environment):
    data = [f"about {value}" for value in environment.values()]
    assert redactor(**environment).data(data) is data


def test_a_short_secret_is_hidden_in_text_only_where_it_stands_alone(redactor):
    assert redactor(SHOP="none", SMALL="").text("key none, nonetheless") == "key [redacted], nonetheless"


def test_a_secret_that_begins_with_another_is_hidden_whole(redactor):
    hiding = redactor(SHOP="abcd-1234", SMALL="abcd-1234-5678")
    assert hiding.text("abcd-1234-5678") == hiding.data("abcd-1234-5678") == "[redacted]"


def test_data_without_a_secret_is_the_same_object_and_no_data_keeps_one(redactor):
    hiding = redactor(SHOP="sk-12345678")
    texts = st.lists(st.sampled_from(["sk-1234", "5678", "\0", "é"]), max_size=4).map("".join)

    @settings(derandomize=True, database=None, deadline=None)
    @given(st.recursive(texts | st.none(), lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=8))
    def check(data):
        hidden = hiding.data(data)
        assert "sk-12345678" not in json.dumps(hidden)
        assert (hidden is data) == ("sk-12345678" not in json.dumps(data))

    check()
