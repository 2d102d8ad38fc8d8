# One image for the head and the workers. Build it from the repository's root:
#   docker build -f cluster/Dockerfile -t REGISTRY/skillopt:0.1.0 .
FROM python:3.11-slim-bookworm

# bubblewrap, socat and git serve the trials; KubeRay's health probes call wget.
# Add here whatever your skill's own commands need.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap ca-certificates git socat wget \
    && rm -rf /var/lib/apt/lists/*

ENV UV_PROJECT_ENVIRONMENT=/opt/skillopt UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /src
COPY pyproject.toml uv.lock ./
RUN pip install --no-cache-dir uv==0.13.15 && uv sync --locked --no-dev --no-install-project
COPY README.md LICENSE ./
COPY skillopt skillopt
RUN uv sync --locked --no-dev --no-editable

# KubeRay starts Ray from a login shell, and Debian's profile resets PATH.
# Without ray_bootstrap_config.yaml, Ray asks three clouds' metadata services where it is.
ENV PATH=/opt/skillopt/bin:$PATH RAY_USAGE_STATS_ENABLED=0
RUN echo "export PATH=$PATH" >/etc/profile.d/skillopt.sh \
    && useradd --create-home --uid 1000 skillopt \
    && echo '{}' >/home/skillopt/ray_bootstrap_config.yaml

USER 1000
WORKDIR /home/skillopt
