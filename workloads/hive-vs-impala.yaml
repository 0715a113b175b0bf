# In a copy of this workload, give each engine its `connection` and `server_paths`: see docs/engines.md.
name: hive-vs-impala
description: Hive on ORC with zlib against Impala on Parquet with Snappy, by date, with and without dynamic pruning.
dataset: tpcds
scale: 1
layouts:
  orc-zlib:       {format: orc, codec: zlib, partition_by: date}
  parquet-snappy: {format: parquet, codec: snappy, partition_by: date}
engines:
  hive:   {layouts: orc-zlib, analyze: true}
  impala: {layouts: parquet-snappy, analyze: true}
variants:
  pruning-off: {runtime_filters: none}
  pruning-on:  {runtime_filters: prune}
queries: star
runs: 3
