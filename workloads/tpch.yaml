name: tpch
description: The 22 TPC-H queries on orders and line items that are flat, partitioned by month or sorted by date.
dataset: tpch
scale: 1
layouts:
  flat:    {}
  monthly: {partition_by: month}
  sorted:  {sort_by: date}
queries: tpch
budget: 3m
