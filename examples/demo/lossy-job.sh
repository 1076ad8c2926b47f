#!/bin/sh
# A test of an RDMA program under loss: weft up examples/demo/lab.yaml -- examples/demo/lossy-job.sh
set -e
weft fault leaf0-h0 loss=1%
weft exec h4 -- ib_read_bw --iters 50 &
server=$!
until weft exec h4 -- ss -Hltn | grep -q 18515; do kill -0 $server && sleep 0.1 || exit; done
weft exec h0 -- ib_read_bw --iters 50 h4
wait $server
weft show drops
