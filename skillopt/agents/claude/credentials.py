"""The credentials that the Claude CLI needs: found on the driver, and handed to each process."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from skillopt.core.errors import InputError
from skillopt.core.secrets import Credentials

_TOKENS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
_SWITCHES = {"CLAUDE_CODE_USE_BEDROCK": "bedrock", "CLAUDE_CODE_USE_VERTEX": "vertex"}
_DIRECT = "|".join((*_TOKENS, "ANTHROPIC_BASE_URL"))
_VARIABLES = {
    "anthropic": _DIRECT,
    "gateway": _DIRECT,
    "vertex": r"CLAUDE_CODE_(USE_VERTEX|SKIP_VERTEX_AUTH)|ANTHROPIC_(VERTEX_\w+|AUTH_TOKEN)|VERTEX_REGION_\w+"
    r"|CLOUD_ML_REGION|GOOGLE_CLOUD_(QUOTA_)?PROJECT|GCLOUD_PROJECT",
    "bedrock": r"CLAUDE_CODE_(USE_BEDROCK|SKIP_BEDROCK_AUTH)|ANTHROPIC_(BEDROCK_\w+|AUTH_TOKEN)|AWS_\w+",
}
_SHARED_VARIABLES = (
    r"ANTHROPIC_(CUSTOM_HEADERS|BETAS|DEFAULT_\w+_MODEL|SMALL_FAST_MODEL)|(?i:(https?|no)_proxy)"
    r"|CLAUDE_CODE_(CLIENT_KEY_PASSPHRASE|DISABLE_EXPERIMENTAL_BETAS)|DISABLE_PROMPT_CACHING"
)
# Variables that name a file, each with the place under the home directory that is read when it is not set.
_FILES: dict[str, dict[str, str | None]] = {
    "vertex": {"GOOGLE_APPLICATION_CREDENTIALS": ".config/gcloud/application_default_credentials.json"},
    "bedrock": {
        "AWS_SHARED_CREDENTIALS_FILE": ".aws/credentials",
        "AWS_CONFIG_FILE": ".aws/config",
        "AWS_WEB_IDENTITY_TOKEN_FILE": None,
        "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": None,
    },
}
_SHARED_FILES: dict[str, str | None] = dict.fromkeys(
    ("NODE_EXTRA_CA_CERTS", "CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY")
)


def find_credentials(api_base: str | None = None) -> Credentials:
    """From the environment or, if that names no provider, from the `env` block of the user's Claude settings."""
    source: Mapping[str, str] = os.environ
    if _provider(source, api_base) is None:
        source = {**_settings_env(), **os.environ}
    provider = _provider(source, api_base)
    if provider is None:
        raise InputError(_missing_message(api_base or source.get("ANTHROPIC_BASE_URL")))
    wanted = re.compile(f"{_VARIABLES[provider]}|{_SHARED_VARIABLES}")
    places = _SHARED_FILES | _FILES.get(provider, {})
    env = {name: value.strip() for name, value in source.items() if wanted.fullmatch(name) and name not in places}
    if api_base:
        env["ANTHROPIC_BASE_URL" if provider == "gateway" else f"ANTHROPIC_{provider.upper()}_BASE_URL"] = api_base
    return Credentials(provider, {name: value for name, value in env.items() if value}, _read_files(places, source))


def credential_env(credentials: Credentials, directory: Path) -> dict[str, str]:
    """Write the credential files into `directory`, and return the CLI's variables."""
    for name, data in credentials.files.items():
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        (directory / name).touch(mode=0o600)
        (directory / name).write_bytes(data)
    return credentials.env | {name: str(directory / name) for name in credentials.files}


def _provider(source: Mapping[str, str], api_base: str | None) -> str | None:
    for switch, provider in _SWITCHES.items():
        if source.get(switch, "").strip().lower() in ("1", "true", "yes", "on"):
            return provider
    if any(source.get(name, "").strip() for name in _TOKENS):
        return "gateway" if api_base or source.get("ANTHROPIC_BASE_URL") else "anthropic"
    return None


def _settings_env() -> dict[str, str]:
    path = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "settings.json"
    try:
        return {name: str(value) for name, value in json.loads(path.read_bytes())["env"].items()}
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return {}  # the CLI ignores unreadable settings too


def _read_files(places: Mapping[str, str | None], source: Mapping[str, str]) -> dict[str, bytes]:
    files = {}
    for name, default in places.items():
        if source.get(name):
            try:
                files[name] = Path(source[name]).expanduser().read_bytes()
            except OSError as error:
                raise InputError(f"{name} names {source[name]}: {error.strerror}. Correct it or unset it.") from error
        elif default and (Path.home() / default).is_file():
            files[name] = (Path.home() / default).read_bytes()
    return files


def _missing_message(gateway: str | None) -> str:
    if gateway:
        return (
            "The gateway has no credential. Set ANTHROPIC_AUTH_TOKEN or ANTHROPIC_API_KEY (any value, if it is open)."
        )
    return (
        "No credential for the Claude CLI, and trials cannot use an interactive login. With a Claude subscription, "
        "run `claude setup-token` and export the token as CLAUDE_CODE_OAUTH_TOKEN. Or set ANTHROPIC_API_KEY, "
        "CLAUDE_CODE_USE_VERTEX=1 or CLAUDE_CODE_USE_BEDROCK=1."
    )
