"""Which route a judge's or reflection model's name stands for."""

from skillopt.agents.claude.credentials import find_credentials
from skillopt.agents.claude.pinning import PinnedCli
from skillopt.agents.claude.route import ClaudeRoute
from skillopt.config.settings import ModelConfig, RunnerConfig
from skillopt.models.litellm_route import LitellmRoute, provider_credentials
from skillopt.models.route import CLI_PREFIX, Route


def route_to(settings: ModelConfig, runner: RunnerConfig) -> Route:
    if settings.model.startswith(CLI_PREFIX):
        gateway = runner.api_base if runner.agent == "claude" else None
        return ClaudeRoute(settings.model, find_credentials(settings.api_base or gateway), PinnedCli.find("claude -p"))
    return LitellmRoute(settings.model, provider_credentials(settings.model), settings.api_base)
