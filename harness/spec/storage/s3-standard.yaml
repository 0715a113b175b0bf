# S3 Standard, read from EC2 in the same region.
# docs/internals/simulated-storage.md says where the figures come from.
latency: 26ms            # napkin-math, pull request 39: the median of whole 128 KiB GETs in us-east-1
metadata_latency: 24ms   # the same: the median of LISTs
tail: 3.8                # napkin-math: a regional read takes 100 ms at the 99th percentile
page_keys: 1000          # S3's limit for ListObjectsV2
page_time: 50ms          # napkin-math: listing 1,000 keys takes this much longer than a read
bandwidth: 85MB          # S3 User Guide: plan on 85 to 90 MB/s for each request
total_bandwidth: 1250MB  # assumed: a 10 Gbit/s network card, as in the guide's example
prefix_limit: 5500       # S3 User Guide
read_price: 0.0004       # AWS's prices for us-east-1
list_price: 0.005
gb_price: 0              # transfer within a region is free
