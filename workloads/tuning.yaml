# Each variant changes one thing against `default`. Choose the engines that you have with --engines.
name: tuning
description: One setting at a time against each engine's defaults, ranked by its effect.
dataset: tpcds
scale: 1
layouts:
  parquet: {format: parquet, partition_by: date}
  orc:     {format: orc, partition_by: date}
engines:
  datafusion:
    layouts: parquet
    variants: [default, no-runtime-filters, row-filters, no-min-max, one-thread, no-statistics, small-batches, merge-joins]
  spark:
    layouts: parquet
    analyze: true
    variants: [default, no-runtime-filters, no-min-max, one-thread, not-vectorized, cost-based, no-statistics,
               no-adaptive-plans, no-broadcast, no-codegen]
  hive:
    layouts: orc
    analyze: true
    variants: [default, no-runtime-filters, no-min-max, not-vectorized, reducers-not-vectorized, not-cost-based,
               no-statistics, parallel-stages, compressed-map-output, compressed-output, map-reduce, tez-containers, llap]
variants:
  default: {}

  no-runtime-filters: {runtime_filters: none}
  row-filters:        {runtime_filters: full}
  no-min-max:         {min_max_skipping: false}
  one-thread:         {threads: 1}
  not-vectorized:     {vectorized: false}
  cost-based:         {cost_based_optimizer: true}
  not-cost-based:     {cost_based_optimizer: false}
  no-statistics:      {statistics: false}

  # DataFusion
  small-batches: {settings: {datafusion.execution.batch_size: 1024}}
  merge-joins:   {settings: {datafusion.optimizer.prefer_hash_join: false}}

  # Spark
  no-adaptive-plans: {settings: {spark.sql.adaptive.enabled: false}}
  no-broadcast:      {settings: {spark.sql.autoBroadcastJoinThreshold: -1}}
  no-codegen:        {settings: {spark.sql.codegen.wholeStage: false}}

  # The rest of Hive's classic list. Hive 3 removed hive.stats.fetch.partition.stats: it always fetches them.
  # hive.compute.query.using.stats does nothing here: Hive answers from statistics only for managed tables.
  reducers-not-vectorized: {settings: {hive.vectorized.execution.reduce.enabled: false}}
  parallel-stages:         {settings: {hive.exec.parallel: true}}   # on Tez, most queries are one stage
  compressed-map-output:   {settings: {mapreduce.map.output.compress: true}}
  compressed-output:       {settings: {hive.exec.compress.output: true}}
  map-reduce:              {settings: {hive.execution.engine: mr}}
  tez-containers:          {settings: {hive.execution.mode: container, hive.llap.execution.mode: none}}
  llap:                    {settings: {hive.execution.mode: llap, hive.llap.execution.mode: only}}   # needs LLAP daemons
queries: [star/q01, star/q02, star/q03, star/q04, star/q05, star/q06, star/q07, star/q08]
runs: 5
