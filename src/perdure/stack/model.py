"""A small real model under llama.cpp, for when none is configured."""

import http.client
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from perdure.errors import PerdureError
from perdure.stack.daemon import Daemon, Record
from perdure.stack.ports import HOST

REPOSITORY = "HuggingFaceTB/SmolLM2-360M-Instruct"
LIBRARIES = ("gguf", "huggingface_hub", "ml_dtypes", "numpy", "safetensors")
ALTERNATIVE = "use another model: set OPENAI_API_KEY (and OPENAI_BASE_URL for another provider) and PERDURE_MODEL"


class Model(Daemon):
    name = "model"
    title = "the small model"
    port_names = ("http",)

    @property
    def weights(self) -> Path:
        return self.programs.cache / "models" / "smollm2-360m-instruct-q8_0.gguf"

    def prepare(self, previous: Record) -> None:
        if not self.weights.exists():
            if not all(map(find_spec, LIBRARIES)):
                raise PerdureError(
                    "no_model",
                    "No model is configured, and the small local one needs the extra 'local-model'. "
                    f"Install Perdure with that extra (perdure[local-model]), or {ALTERNATIVE}.",
                )
            self.programs.notice(f"Downloading and converting {REPOSITORY} (720 MB, first use only)")
            self.programs.download(self.title, "perdure.stack.weights", [REPOSITORY, str(self.weights)], ALTERNATIVE)
        self.programs.find("llama-server")

    def command(self, chosen: dict[str, int]) -> list[str]:
        return [
            str(self.programs.find("llama-server")),
            *("--model", str(self.weights), "--alias", "small", "--jinja"),
            *("--host", HOST, "--port", str(chosen["http"])),
            # Four requests at once share one context, so a long one can still use all of it.
            *("--parallel", "4", "--ctx-size", "8192", "--kv-unified"),
            *("--poll", "0", "--cache-ram", "0", "--no-slots"),
        ]

    def process_options(self) -> dict[str, Any]:
        options = super().process_options()
        # Threads that spin while they wait starve each other on a busy machine.
        options["env"]["OMP_WAIT_POLICY"] = "passive"
        return options

    def is_ready(self, record: Record) -> bool:
        with closing(http.client.HTTPConnection(HOST, record.ports["http"], timeout=5)) as connection:
            try:
                connection.request("GET", "/health")
                return connection.getresponse().status == 200
            except OSError, http.client.HTTPException:
                return False

    def address(self, record: Record) -> str:
        return f"http://{HOST}:{record.ports['http']}/v1"
