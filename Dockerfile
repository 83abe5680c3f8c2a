FROM python:3.14.8-slim-trixie AS base

FROM base AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
COPY worker.py starter.py ./
COPY workflows workflows
COPY activities activities
RUN python -m venv /opt/perdure && /opt/perdure/bin/pip install --no-cache-dir --constraint constraints.txt '.[knowledge]'

FROM base
RUN useradd --uid 10001 --create-home perdure && install -d -o perdure -g perdure /app/files
COPY --from=build /opt/perdure /opt/perdure
ENV PATH=/opt/perdure/bin:$PATH PYTHONUNBUFFERED=1
WORKDIR /app
COPY perdure.toml ./
COPY workflows workflows
COPY activities activities
USER 10001
CMD ["perdure", "worker"]
