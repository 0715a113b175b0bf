# What makes a suite of the 22 templates in the crate `tpchgen`.
#
#   values        the specification's validation parameters, for `:1`, `:2` and so on
#   limit         the rows that the specification asks for, which a template leaves out
#   rewrite       parts of the template that some engine cannot take, each with a spelling that all can
#   errata        the same for faults in the published answer
#   lost_digits   how many digits are cut off the end of the published answer's first column
q01:
  title: Totals and means of shipped lines, by status
  labels: [full-scan]
  values: ["90"]
  # Few engines take an interval's precision.
  rewrite: {"day (3)": day}
q02:
  title: The cheapest European source of some brass parts
  labels: [row-filter, top-n]
  values: ["15", BRASS, EUROPE]
  limit: 100
q03:
  title: The largest orders that had not shipped by one day
  labels: [static-pruning, fact-join, top-n]
  values: [BUILDING, "1995-03-15"]
  limit: 10
q04:
  title: A quarter's orders with a late line, by priority
  labels: [static-pruning, fact-join]
  values: ["1993-07-01"]
q05:
  title: A year's domestic sales in each Asian nation
  labels: [static-pruning, row-filter, fact-join]
  values: [ASIA, "1994-01-01"]
q06:
  title: What a year's discounts on small lines cost
  labels: [static-pruning]
  values: ["1994-01-01", "0.06", "24"]
  # An engine that adds these as floats gets a little less than 0.07, and loses a third of the rows.
  rewrite: {":2 - 0.01": "0.05", ":2 + 0.01": "0.07"}
q07:
  title: Two years of trade between France and Germany
  labels: [static-pruning, row-filter, fact-join]
  values: [FRANCE, GERMANY]
q08:
  title: Brazil's share of American sales of one kind of part
  labels: [static-pruning, row-filter, fact-join]
  values: [BRAZIL, AMERICA, ECONOMY ANODIZED STEEL]
q09:
  title: Profit on green parts, by nation and year
  labels: [row-filter, fact-join]
  values: [green]
q10:
  title: The customers who sent back most of a quarter's orders
  labels: [static-pruning, fact-join, top-n]
  values: ["1993-10-01"]
  limit: 20
q11:
  title: The parts that weigh most in Germany's stock
  labels: [row-filter]
  # The fraction is that of scale 1, and is fitted to the dataset.
  values: [GERMANY, "0.0001"]
  lost_digits: 2
q12:
  title: A year's late deliveries by mail and by ship
  labels: [fact-join]
  values: [MAIL, SHIP, "1994-01-01"]
q13:
  title: How many customers have each number of orders
  labels: [full-scan]
  values: [special, requests]
  # Not every engine takes a list of columns after a subquery's alias.
  rewrite: {" (c_custkey, c_count)": "", "count(o_orderkey)": count(o_orderkey) as c_count}
q14:
  title: The share of promoted parts in a month's sales
  labels: [static-pruning]
  values: ["1995-09-01"]
q15:
  title: The supplier with the highest sales in a quarter
  labels: [static-pruning]
  values: ["1996-01-01"]
  # The number of the query stream, in the view's name.
  rewrite: {":s": "0"}
q16:
  title: How many suppliers without complaints offer each kind of part
  labels: [row-filter]
  values: ["Brand#45", MEDIUM POLISHED, "49", "14", "23", "45", "19", "3", "36", "9"]
q17:
  title: Yearly sales in unusually small lines of some parts
  labels: [row-filter]
  values: ["Brand#23", MED BOX]
  # The exact sum is 2,438,842.38, and a seventh of that is 348,406.054.
  errata: {"348406.02": "348406.05"}
q18:
  title: The orders of over 300 units, with their customers
  labels: [fact-join, top-n]
  values: ["300"]
  limit: 100
q19:
  title: Sales by air of three groups of parts
  labels: [row-filter]
  values: ["Brand#12", "Brand#23", "Brand#34", "1", "10", "20"]
q20:
  title: Canadian suppliers with too many forest parts in stock
  labels: [static-pruning, row-filter]
  values: [forest, "1994-01-01", CANADA]
q21:
  title: Saudi suppliers who alone made an order late
  labels: [row-filter, fact-join, top-n]
  values: [SAUDI ARABIA]
  limit: 100
q22:
  title: Well-off customers who never ordered, by dialling code
  labels: [full-scan]
  values: ["13", "31", "23", "29", "30", "18", "17"]
