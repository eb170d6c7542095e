FROM docker.io/library/rust:1-bookworm AS build
# With micromamba, scripts/setup-rocksdb fetches RocksDB on x86-64 instead of compiling it.
COPY --from=docker.io/mambaorg/micromamba:2 /bin/micromamba /usr/local/bin/
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/root/.cache/dimstream \
    --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    make build && install --strip target/release/dimstream /usr/local/bin/

FROM docker.io/library/debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libcurl4 libssl3 libstdc++6 tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home --skel /dev/null --home-dir /var/lib/dimstream dimstream
COPY --from=build /usr/local/bin/dimstream /usr/local/bin/
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /var/lib/dimstream
ENV DIMSTREAM_CONFIG=/etc/dimstream/dimstream.yaml \
    DIMSTREAM_STATE_DIR=/var/lib/dimstream \
    DIMSTREAM_HTTP_LISTEN=0.0.0.0:9464
EXPOSE 9464
ENTRYPOINT ["dimstream"]
CMD ["run"]
