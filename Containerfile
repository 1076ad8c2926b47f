# docker build -f Containerfile -t weft .                     a switch, or a host with RDMA programs
# docker build -f Containerfile -t weft-frr --target frr .    a spine for examples/containerlab

FROM debian:12 AS build
COPY . /weft
RUN /weft/dev package "$(dpkg --print-architecture)"

FROM debian:12 AS frr
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends frr \
    && rm -rf /var/lib/apt/lists/* && sed -i 's/^bgpd=no/bgpd=yes/' /etc/frr/daemons
CMD ["sh", "-c", "/usr/lib/frr/frrinit.sh start && exec sleep infinity"]

FROM debian:12
COPY --from=build /weft/build/package /tmp/package
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    /tmp/package/*.deb iproute2 iputils-ping perftest && rm -rf /var/lib/apt/lists/* /tmp/package
# containerlab makes a container's links after it has started.
CMD ["weft", "run", "/etc/weft/switch.yaml", "--wait-ports", "60s"]
