# The 8 tables of TPC-H, a wholesaler of parts.
generator: tpch

# The column that `date` stands for in a layout. Tables without one are dimensions.
dates:
  lineitem: l_shipdate
  orders: o_orderdate
