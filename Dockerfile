# The default target is kdedup. `--target sample-producer` builds the producer of docker-compose.yml.
ARG GO_IMAGE=golang:1.26
ARG RUNTIME_IMAGE=scratch

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
# For --version, since .git is not copied.
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-X main.version=${VERSION}" -o /out/ ./cmd/kdedup ./deploy/sample-producer \
    && mkdir -p /empty

FROM ${RUNTIME_IMAGE} AS runtime
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /empty /tmp
USER 65532:65532

FROM runtime AS sample-producer
COPY --from=build /out/sample-producer /usr/local/bin/
ENTRYPOINT ["/usr/local/bin/sample-producer"]

FROM runtime AS kdedup
COPY --from=build /out/kdedup /usr/local/bin/
# A new volume takes its owner from the directory that it covers.
COPY --from=build --chown=65532:65532 /empty /var/lib/kdedup
VOLUME /var/lib/kdedup
ENV KDEDUP_STATE_DIR=/var/lib/kdedup
ENTRYPOINT ["/usr/local/bin/kdedup"]
CMD ["--help"]
