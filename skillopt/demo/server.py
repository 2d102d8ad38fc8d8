"""A model server on loopback whose replies come from a script. It speaks Anthropic Messages and OpenAI chat."""

import asyncio
import json
import threading
from collections.abc import Callable, Sequence
from typing import Self

from aiohttp import web

from skillopt.demo import wire
from skillopt.demo.wire import Request, Step

__all__ = ["DUMMY_KEY", "ModelServer", "Request", "Script", "Step", "sequence"]

DUMMY_KEY = "sk-dummy-scripted-0123456789"

Script = Callable[[Request], Step | str]


def sequence(*steps: Step | str) -> Script:
    """Step N answers a conversation that already holds N replies; the last step answers all longer ones."""
    return lambda request: steps[min(request.turn, len(steps) - 1)]


class ModelServer:
    """Serves from a background thread while the `with` block lasts. The script runs there, so it must not block."""

    def __init__(self, script: Script, host: str = "127.0.0.1", port: int = 0, *, keep_requests: bool = True) -> None:
        self.script = script
        self.count = 0
        self.in_flight = 0
        self.peak_in_flight = 0
        self.requests: list[Request] = []
        self._keep_requests = keep_requests
        self._host = host
        self._port = port

    @property
    def url(self) -> str:
        return f"http://{self._host}:{self._port}"

    def environment(self) -> dict[str, str]:
        """The variables that send every model call here. They belong in an otherwise cleared environment."""
        return {
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "ANTHROPIC_BASE_URL": self.url,
            "OPENAI_API_KEY": DUMMY_KEY,
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "SKILLOPT_CLAUDE": "bundled",
            "SKILLOPT_SCRIPTED": "1",
        }

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        try:
            self._loop.run_until_complete(self._listen())
        except BaseException:
            self._loop.close()
            raise
        self._thread = threading.Thread(target=self._loop.run_forever, name="scripted-model", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _listen(self) -> None:
        app = web.Application(client_max_size=1 << 28)
        app.router.add_post("/v1/messages/count_tokens", _count_tokens)
        for path in ("/v1/messages", "/v1/chat/completions", "/chat/completions"):
            app.router.add_post(path, self._handle)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, self._host, self._port, backlog=1024).start()
        self._port = self._runner.addresses[0][1]

    async def _handle(self, http: web.Request) -> web.StreamResponse:
        raw = await http.read()
        headers = {name.lower(): value for name, value in http.headers.items()}
        request = Request(json.loads(raw), headers, "anthropic" if http.path == "/v1/messages" else "openai", len(raw))
        self.count += 1
        if self._keep_requests:
            self.requests.append(request)
        self.in_flight += 1
        self.peak_in_flight = max(self.peak_in_flight, self.in_flight)
        try:
            step = self.script(request)
            return await _answer(http, request, Step(step) if isinstance(step, str) else step)
        finally:
            self.in_flight -= 1


async def _count_tokens(http: web.Request) -> web.Response:
    return web.json_response({"input_tokens": len(await http.read()) // 4})


async def _answer(http: web.Request, request: Request, step: Step) -> web.StreamResponse:
    await (asyncio.Event().wait() if step.hang else asyncio.sleep(step.delay))
    headers = {"request-id": wire.new_id("req"), **step.headers}
    if step.status != 200:
        return web.json_response(wire.error(step), status=step.status, headers=headers)
    if request.protocol == "openai":
        return web.json_response(wire.chat_completion(request, step), headers=headers)
    if not request.body.get("stream"):
        return web.json_response(wire.message(request, step), headers=headers)
    return _event_stream(wire.message_events(request, step), headers)


def _event_stream(events: Sequence[wire.Json], headers: dict[str, str]) -> web.Response:
    text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return web.Response(text=text, content_type="text/event-stream", headers=headers)
