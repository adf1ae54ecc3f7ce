# From the top of the checkout: docker build -f examples/deploy/Dockerfile -t lineage-emitters .
FROM python:3.13-slim
RUN --mount=type=bind,target=/src pip install --no-cache-dir '/src[server,kafka]'
USER 10001
ENTRYPOINT ["lineage-emitters"]
