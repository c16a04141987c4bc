# Build from the top of the checkout. See README.md beside this file.
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags '-s -w' -o /warden ./cmd/warden

FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --no-create-home --home-dir /data warden \
 && install -d -o warden -g warden -m 700 /data /key
COPY --from=build /warden /usr/bin/warden
USER warden
ENV WARDEN_HOME=/data/home
# Two volumes, so that a backup of the secrets does not hold their key.
VOLUME /data /key
EXPOSE 8765
HEALTHCHECK --interval=30s --timeout=5s --start-period=5s \
  CMD ["curl", "-fsS", "--noproxy", "*", "http://127.0.0.1:8765/api/health"]
ENTRYPOINT ["warden"]
CMD ["serve", "--listen", ":8765", "--behind-proxy"]
