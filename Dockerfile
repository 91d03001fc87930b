FROM --platform=$BUILDPLATFORM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS="$TARGETOS" GOARCH="$TARGETARCH" go build -trimpath \
    -ldflags "-s -w -X github.com/llmverify/llm-verify.version=$VERSION" -o /llm-verify ./cmd/llm-verify

# Alpine has the certificate authorities, and a shell for CI jobs.
FROM alpine:3.22
RUN adduser -D -u 10001 -h /data llm-verify
COPY --from=build /llm-verify /usr/local/bin/llm-verify
USER 10001
WORKDIR /data
ENTRYPOINT ["llm-verify"]
CMD ["--help"]
