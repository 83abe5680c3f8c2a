"""Prints the OpenAPI document. It starts no server and reaches no database."""

import json
from tempfile import TemporaryDirectory
from unittest.mock import MagicMock

from perdure.config import load_config
from perdure.server.app import create_app

with TemporaryDirectory() as empty:
    print(json.dumps(create_app(MagicMock(config=load_config(empty), task_queue="")).openapi()))
