# HDFS on the spinning disks of other nodes: its timing, behind S3's protocol.
# docs/internals/simulated-storage.md says where the figures come from.
latency: 10ms            # napkin-math: a random read from a hard disk
metadata_latency: 1ms    # assumed: the NameNode answers from memory
tail: 3                  # assumed
page_keys: 1000          # the default of Hadoop's dfs.ls.limit
page_time: 5ms           # assumed
bandwidth: 200MiB        # napkin-math: a sequential read from a hard disk
total_bandwidth: 1250MB  # assumed: a 10 Gbit/s network card
prefix_limit: null       # HDFS has none
read_price: 0            # requests to one's own cluster are not billed
list_price: 0
gb_price: 0
