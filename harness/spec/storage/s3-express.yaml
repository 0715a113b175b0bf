# S3 Express One Zone, read from EC2 in the same zone.
# docs/internals/simulated-storage.md says where the figures come from.
latency: 3ms             # assumed, to fit AWS's "up to ten times faster" and Quickwit's 5 ms at the 90th percentile
metadata_latency: 3ms    # assumed: as a read
tail: 3                  # assumed from AWS's "consistent single-digit milliseconds"; napkin-math's 50 ms would be 17
page_keys: 1000          # S3's limit for ListObjectsV2
page_time: 50ms          # napkin-math: listing 1,000 keys takes this much longer than a read
bandwidth: 85MB          # assumed: as S3 Standard
total_bandwidth: 1250MB  # assumed: a 10 Gbit/s network card
prefix_limit: null       # AWS: a directory bucket takes hundreds of thousands of requests a second
read_price: 0.00003      # AWS's S3 FAQ, for us-east-1
list_price: 0.00113      # the FAQ's price of a PUT, assumed to hold for a LIST as it does in S3 Standard
gb_price: 0.0006         # AWS's S3 FAQ
