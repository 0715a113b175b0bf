# It needs the servers `hive` and `trino` of scripts/server.
name: hive
description: Hive on ORC with zlib, and Trino and Spark on ORC and Parquet, by date, with dynamic pruning off and on.
dataset: tpcds
# The last 73 days, with as many rows a day as at scale 1.
scale: 0.04
growth: history
layouts:
  orc-zlib:       {format: orc, codec: zlib, partition_by: date}
  parquet-snappy: {format: parquet, codec: snappy, partition_by: date}
engines:
  # Hive keeps its containers between turns, so that no measured query starts a JVM.
  hive:  {layouts: orc-zlib, analyze: true, settings: {tez.am.session.min.held-containers: 6}}
  trino: {analyze: true, connection: {port: 8080}}
  spark: {}
variants:
  pruning-off: {runtime_filters: none}
  pruning-on:  {runtime_filters: prune}
# One week, with the dates from a join.
queries: star/q04
runs: 4
rounds: 2
