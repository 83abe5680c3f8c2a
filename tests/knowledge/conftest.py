import asyncio
import re
import zlib

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer


class Embeddings:
    """An OpenAI-compatible endpoint. As with many real models, even unrelated texts get a high cosine."""

    def __init__(self):
        self.texts, self.dimensions, self.status = [], 256, 200
        self.holding, self.free = asyncio.Event(), asyncio.Event()

    def vector(self, text):
        vector = [0.0] * self.dimensions
        for word in set(re.findall(r"\w+", text.lower().replace("automobile", "car"))):
            vector[1 + zlib.crc32(word.encode()) % (self.dimensions - 1)] = 1
        return [2 * sum(vector) ** 0.5, *vector[1:]]

    async def handle(self, request):
        if self.status != 200:
            return web.json_response({"error": {"message": "No such key."}}, status=self.status)
        texts = (await request.json())["input"]
        self.texts += texts
        if any("HOLD" in text for text in texts):
            self.holding.set()
            await self.free.wait()
        data = [{"index": at, "embedding": self.vector(text)} for at, text in enumerate(texts)]
        return web.json_response({"data": data[::-1]})


@pytest.fixture
async def endpoint(project):
    """The project's embedding model. Name it before `working`. A text with HOLD in it waits until `free` is set."""
    served, app = Embeddings(), web.Application()
    app.router.add_post("/v1/embeddings", served.handle)
    async with TestServer(app) as server:
        served.settings = f'[models.embedding]\nmodel = "words"\nbase_url = "{server.make_url("/v1")}"\n'
        project.settings(served.settings)
        yield served
        served.free.set()
