# The image for `setonce serve`; docs/webhook.md says how to deploy it.
FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY src src
RUN python -m venv /opt/setonce && /opt/setonce/bin/pip install --no-cache-dir ".[webhook]"

FROM python:3.13-slim
COPY --from=build /opt/setonce /opt/setonce
ENV PATH=/opt/setonce/bin:$PATH
USER 65532:65532
EXPOSE 8443
ENTRYPOINT ["setonce"]
CMD ["serve", "--help"]
