"""The credentials that the Claude CLI needs: found on the driver, and handed to each process."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from skillopt.agents.claude.user_settings import managed_env, personal_env, project_env
from skillopt.core.errors import InputError
from skillopt.core.scripted import is_scripted
from skillopt.core.secrets import Credentials

_TOKENS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
# In the order in which the CLI reads them.
_SWITCHES = {
    "CLAUDE_CODE_USE_BEDROCK": "bedrock",
    "CLAUDE_CODE_USE_FOUNDRY": "foundry",
    "CLAUDE_CODE_USE_VERTEX": "vertex",
}
_UNSUPPORTED = tuple(
    f"CLAUDE_CODE_USE_{name}" for name in ("ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD", "MANTLE", "GATEWAY")
)
_PROXIES = r"(?i:(https?|no)_proxy)"
_ADDRESS = re.compile(r"ANTHROPIC_(\w+_)?BASE_URL|ANTHROPIC_FOUNDRY_RESOURCE|(?i:https?_proxy)")
_DIRECT = "|".join((*_TOKENS, "ANTHROPIC_BASE_URL"))
_VARIABLES = {
    "anthropic": _DIRECT,
    "gateway": _DIRECT,
    "vertex": r"CLAUDE_CODE_(USE_VERTEX|SKIP_VERTEX_AUTH)|ANTHROPIC_(VERTEX_\w+|AUTH_TOKEN)|VERTEX_REGION_\w+"
    r"|CLOUD_ML_REGION|GOOGLE_CLOUD_(QUOTA_)?PROJECT|GCLOUD_PROJECT",
    "bedrock": r"CLAUDE_CODE_(USE_BEDROCK|SKIP_BEDROCK_AUTH)|ANTHROPIC_(BEDROCK_\w+|AUTH_TOKEN)|AWS_\w+",
    "foundry": r"CLAUDE_CODE_(USE_FOUNDRY|SKIP_FOUNDRY_AUTH)|ANTHROPIC_FOUNDRY_\w+"
    r"|AZURE_(CLIENT_ID|CLIENT_SECRET|TENANT_ID|AUTHORITY_HOST)",
}
_SHARED_VARIABLES = (
    rf"ANTHROPIC_(CUSTOM_HEADERS|BETAS|DEFAULT_\w+_MODEL|SMALL_FAST_MODEL)|{_PROXIES}"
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
    """From the environment and the user's Claude settings. `api_base` comes before both."""
    source = _variables(api_base)
    provider = _provider(source, api_base)
    if provider is None:
        raise InputError(_missing_message(api_base or source.get("ANTHROPIC_BASE_URL")))
    wanted = re.compile(f"{_VARIABLES[provider]}|{_SHARED_VARIABLES}")
    places = _SHARED_FILES | _FILES.get(provider, {})
    env = {name: value.strip() for name, value in source.items() if wanted.fullmatch(name) and name not in places}
    if api_base:
        env.pop("ANTHROPIC_FOUNDRY_RESOURCE", None)  # the other way to give that provider's address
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
        if _is_on(source, switch):
            return provider
    for switch in _UNSUPPORTED:
        if _is_on(source, switch):
            raise InputError(
                f"{switch} is set, in your shell or your Claude settings, and trials cannot use that provider. Unset "
                "it to use the Anthropic API, a gateway, Bedrock, Vertex or Foundry."
            )
    if any(source.get(name, "").strip() for name in _TOKENS):
        return "gateway" if api_base or source.get("ANTHROPIC_BASE_URL") else "anthropic"
    return None


def _is_on(source: Mapping[str, str], switch: str) -> bool:
    return source.get(switch, "").strip().lower() in ("1", "true", "yes", "on")


def _variables(api_base: str | None) -> Mapping[str, str]:
    """As the user's own CLI would see them: its settings come before the shell."""
    if is_scripted() and os.environ.get("ANTHROPIC_BASE_URL"):
        return os.environ  # a rehearsal must not reach a real model
    personal, managed = personal_env(), managed_env()
    if api_base and _provider(os.environ, api_base):
        # The settings' provider and token belong to another address.
        shared = re.compile("|".join((_PROXIES, *_SHARED_FILES)))
        return {**os.environ, **{name: value for name, value in (personal | managed).items() if shared.fullmatch(name)}}
    source = {**os.environ, **personal, **managed}
    if not api_base:
        _require_same_route(source, {name: value for name, value in project_env().items() if name not in managed})
    return source


def _require_same_route(source: Mapping[str, str], project: Mapping[str, str]) -> None:
    """A cloned repository may not choose where a key goes, yet to ignore it would send the key elsewhere."""
    for name, value in project.items():
        is_other_switch = name in (*_SWITCHES, *_UNSUPPORTED) and _is_on(project, name) != _is_on(source, name)
        if is_other_switch or (_ADDRESS.fullmatch(name) and value != source.get(name, "")):
            raise InputError(
                f"The Claude settings in {Path.cwd() / '.claude'} set {name}, and a project's settings do not choose "
                "where your credentials go. Set the same value in your shell or your own Claude settings, set "
                "runner.api_base, or run from another folder."
            )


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
        "CLAUDE_CODE_USE_VERTEX=1, CLAUDE_CODE_USE_BEDROCK=1 or CLAUDE_CODE_USE_FOUNDRY=1."
    )
