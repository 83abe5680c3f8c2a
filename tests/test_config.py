import pytest

from perdure.config import load_config
from perdure.errors import InvalidError


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ('name = "a"\n\n[mcp.desk]\ncommand = ""', 3, "mcp.desk: 'command' is empty"),
        ('```toml\nname = "a"\n```', 1, "Markdown fence"),
        ('[files]\nfolder\u00a0= "a"', 2, "no-break"),
        ("[files]\nfolder = “a”", 2, "straight quotes"),
        ("[files]\nfolder = data", 2, "in quotes"),
        ("[limits]\nworker_calls = 007", 2, "leading zero"),
        ('[files]\nfolder = "a', 2, "not valid TOML"),
        ('[models.a]\nmodel = "x"\n# [models.b]\n[models.b]\n\nmodel = 3', 6, "models.b.model"),
        ('[models.a]\nbase_url = "x"\n[models.b]\nmodel = "x"', 1, "models.a.model"),
        ("[http]\n\nallow_host = []", 3, "Did you mean 'allow_hosts'?"),
        ('name = "a"\n[limit]', 2, "Did you mean 'limits'?"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, line, words):
    (tmp_path / "perdure.toml").write_text(text, "utf-8")
    with pytest.raises(InvalidError) as caught:
        load_config(tmp_path)
    assert f"perdure.toml:{line}: " in caught.value.message
    assert words in caught.value.message


@pytest.mark.parametrize(
    ("text", "words"), [("#" * 2**21, "limit of 1 MiB"), ("a = " + "[" * 5000, "too deeply")], ids=["large", "deep"]
)
def test_a_file_past_the_limits_is_refused(tmp_path, text, words):
    (tmp_path / "perdure.toml").write_text(text)
    with pytest.raises(InvalidError, match=words):
        load_config(tmp_path)
