"""Puts the page and the API behind the gate.

Programs call the model with one request. Leave out `--user` if the chat has no login:

    curl --user chat https://DOMAIN/api/chat -d '{"message": "What is a TPU?"}'

The reply is `{"message": ..., "answer": ..., "notice": ...}`. To go on with the conversation, send the
earlier replies as a list in `history`. A failure has a status of 400 or more and `{"detail": ...}`.
"""

import re

import gradio as gr
from fastapi import FastAPI, HTTPException, Request
from gradio.routes import templates
from gradio.themes.utils.fonts import LocalFont
from jinja2 import DictLoader
from pydantic import BaseModel, ConfigDict, ValidationError

from .gate import Gate
from .model import Exchange, Model, NoAnswer
from .page import build_page
from .settings import Settings
from .styles import CHAT_CSS

THEME = gr.themes.Base(
    primary_hue="blue",
    neutral_hue="slate",
    radius_size="lg",
    font=[LocalFont("IBM Plex Sans"), "sans-serif"],
    font_mono=[LocalFont("IBM Plex Mono"), "monospace"],
)


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid")

    message: str
    history: list[Exchange] = []


def build_app(settings: Settings) -> Gate:
    model = Model(settings)
    app = FastAPI(openapi_url=None)

    @app.post("/api/chat")
    async def chat(request: Request) -> Exchange:
        try:
            question = Question.model_validate_json(await request.body())
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, e['loc'])) or 'body'}: {e['msg']}." for e in error.errors())
            raise HTTPException(400, " ".join(problems)) from None
        exchange = Exchange(message=question.message)
        try:
            await model.answer(exchange, question.history)
        except NoAnswer as failure:
            raise HTTPException(failure.status, str(failure)) from None
        return exchange

    _remove_outside_links()
    gr.mount_gradio_app(
        app,
        build_page(settings, model),
        "/",
        theme=THEME,
        css=CHAT_CSS,
        footer_links=[],
        show_error=False,
        ssr_mode=False,
        mcp_server=False,
    )
    return Gate(app, settings)


def _remove_outside_links() -> None:
    """Gradio's page loads a script from a CDN and connects to Google Fonts, and has no option not to."""
    name, environment = "frontend/index.html", templates.env
    assert environment.loader
    source, _, _ = environment.loader.get_source(environment, name)
    local = re.sub(r'<(?:link|meta|script)\b[^>]*"https://[^>]*>(?:</script>)?', "", source)
    environment.loader = DictLoader({name: local})
