FROM rust:1.95.0-slim-trixie AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked \
    && install -D --strip target/release/isowatch /out/isowatch \
    && mkdir /out/state

FROM busybox:1.37.0-musl AS busybox

# A C library, root certificates and time zones; no shell and no package manager.
FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /out/isowatch /usr/local/bin/isowatch
COPY --from=build --chown=65532:65532 /out/state /var/lib/isowatch
# For the health check: under this name, busybox is a small HTTP client.
COPY --from=busybox /bin/busybox /usr/local/bin/wget
USER 65532:65532
ENV ISOWATCH_HTTP_LISTEN=0.0.0.0:8383 ISOWATCH_STATE_DIR=/var/lib/isowatch
VOLUME /var/lib/isowatch
EXPOSE 8383
HEALTHCHECK --interval=5s --start-period=60s CMD ["wget", "-q", "--spider", "http://127.0.0.1:8383/readyz"]
ENTRYPOINT ["isowatch"]
CMD ["run"]
