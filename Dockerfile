# The image for docker-compose.yml:  docker build -t sidestream .
FROM debian:12-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends make
WORKDIR /source
COPY scripts/need-packages scripts/packages.txt scripts/
RUN scripts/need-packages build
COPY . .
RUN make CFLAGS=-O2 && scripts/image-root build/sidestream /image

FROM scratch
COPY --from=build /image/ /
USER 65532:65532
ENTRYPOINT ["/usr/bin/sidestream"]
