"""What the app reads from its environment: `CHAT_` and the field's name in capitals."""

from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, SecretStr, ValidationError


class SettingsError(Exception):
    """Lists every unusable setting by name, and never its value."""


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True)

    engine: Literal["jetstream", "vllm"]
    backend_url: str = Field(pattern=r"^https?://[^/\s]+/?$")
    model: str
    instruction_tuned: bool = True
    max_prompt_tokens: PositiveInt = 1024
    max_answer_tokens: PositiveInt = 1024
    concurrency: PositiveInt = 64
    timeout_seconds: PositiveFloat = 300
    drain_seconds: PositiveInt = 20
    host: str = "127.0.0.1"
    port: int = Field(default=7860, ge=1, le=65535)
    login: bool = False
    username: str = Field(default="chat", pattern=r"^[^:]+$")  # Basic authentication ends the name at a colon
    password: SecretStr | None = None
    api_key: SecretStr | None = None
    public_url: str | None = Field(default=None, pattern=r"^https://[^/\s]+/?$")


def read_settings(environment: Mapping[str, str]) -> Settings:
    """An empty variable counts as unset. Any password turns the login on."""
    values = {name: value for name in Settings.model_fields if (value := environment.get(_variable(name)))}
    try:
        settings = Settings.model_validate(values)
    except ValidationError as error:
        problems = (f"{_variable(str(problem['loc'][0]))}: {problem['msg']}." for problem in error.errors())
        raise SettingsError("\n".join(problems)) from None
    if settings.password is None and (settings.login or settings.public_url):
        raise SettingsError("CHAT_PASSWORD: a chat with CHAT_LOGIN or CHAT_PUBLIC_URL needs one. Set it.")
    return settings


def _variable(field: str) -> str:
    return f"CHAT_{field.upper()}"
