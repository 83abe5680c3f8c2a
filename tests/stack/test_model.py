import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import openai
import pytest

from perdure.errors import PerdureError
from perdure.stack.model import LIBRARIES

needs_extra = pytest.mark.skipif(not all(map(find_spec, LIBRARIES)), reason="needs the extra 'local-model'")


@needs_extra
@pytest.mark.timeout(900)  # The first run downloads the model.
def test_the_small_model_answers_two_questions_at_once(make_stack):
    client = openai.OpenAI(base_url=make_stack().model(), api_key="none", max_retries=0)

    def capital(country):
        messages = [{"role": "user", "content": f"What is the capital of {country}?"}]
        reply = client.chat.completions.create(model="small", messages=messages, temperature=0, max_tokens=12)
        return reply.choices[0].message.content

    with client, ThreadPoolExecutor() as pool:
        france, japan = pool.map(capital, ["France", "Japan"])
    assert "Paris" in france and "Tokyo" in japan


def test_without_its_libraries_the_error_names_the_extra_and_the_alternative(make_stack, tmp_path, monkeypatch):
    monkeypatch.setenv("PERDURE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setitem(sys.modules, "gguf", None)
    with pytest.raises(PerdureError, match=r"local-model.*OPENAI_API_KEY.*OPENAI_BASE_URL.*PERDURE_MODEL"):
        make_stack().model()
