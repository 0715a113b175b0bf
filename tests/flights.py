"""A year of made-up flights as CSV, in the columns and habits of the airlines' on-time files."""

import itertools
import string

import numpy as np
import pyarrow as pa
import pyarrow.csv

CARRIERS = ["WN", "AA", "OO", "MQ", "US", "DL", "UA", "XE", "NW", "CO",
            "EV", "9E", "FL", "YV", "OH", "B6", "AS", "F9", "HA", "AQ"]  # fmt: skip
DELAY_CAUSES = ["CarrierDelay", "WeatherDelay", "NASDelay", "SecurityDelay", "LateAircraftDelay"]
HUBS = ["ATL", "ORD", "DFW", "DEN", "LAX", "PHX", "IAH", "LAS", "DTW", "SFO"]
AIRPORTS = HUBS + ["Q" + "".join(pair) for pair in itertools.product(string.ascii_uppercase, repeat=2)][:290]


def write_flights(path, rows, seed=1):
    """Seven million rows make 700 MB. They are in order of month, with NA for NULL and a blank line after each month."""
    random = np.random.default_rng(seed)
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none", null_string="NA")
    with open(path, "wb") as file:
        for month in range(1, 13):
            table = flights_of(month, rows // 12 + (month <= rows % 12), random)
            if month == 1:
                file.write(",".join(table.column_names).encode() + b"\n")
            pyarrow.csv.write_csv(table, file, options)
            file.write(b"\n")


def flights_of(month, rows, random):
    def skewed(names):
        return (len(names) * random.random(rows) ** 2.5).astype(int)

    def clock(minutes):
        return minutes % 1440 // 60 * 100 + minutes % 60

    def minutes(mean):
        return random.exponential(mean, rows).astype(int)

    def unless_cancelled(values):
        return pa.array(values, mask=cancelled)

    first, following = np.datetime64("2008-01") + [month - 1, month]
    days = np.arange(first, following, dtype="datetime64[D]")
    day = random.integers(len(days), size=rows)
    origin, destination = skewed(AIRPORTS), skewed(AIRPORTS)
    distance = 100 + (origin * 7919 + destination * 104729) % 2400
    planned_start, planned_length = random.integers(60, 276, rows) * 5, 40 + distance // 8
    late_start, taxi_in, taxi_out = minutes(18) - 8, 2 + minutes(5), 6 + minutes(10)
    air_time = distance // 8 + random.integers(5, 25, rows)
    length = taxi_out + air_time + taxi_in
    late_end = late_start + length - planned_length
    cancelled = random.random(rows) < 0.02
    cause = random.integers(len(DELAY_CAUSES), size=rows)
    tails = pa.array([f"N{100 + number % 900}{CARRIERS[number // 900]}" for number in range(5400)])
    return pa.table(
        {
            "Year": np.full(rows, 2008),
            "Month": np.full(rows, month),
            "DayofMonth": day + 1,
            "DayOfWeek": (days.astype(int)[day] + 3) % 7 + 1,
            "DepTime": unless_cancelled(clock(planned_start + late_start)),
            "CRSDepTime": clock(planned_start),
            "ArrTime": unless_cancelled(clock(planned_start + late_start + length)),
            "CRSArrTime": clock(planned_start + planned_length),
            "UniqueCarrier": pa.array(CARRIERS).take(skewed(CARRIERS)),
            "FlightNum": random.integers(1, 7500, rows),
            "TailNum": tails.take(random.integers(len(tails), size=rows)),
            "ActualElapsedTime": unless_cancelled(length),
            "CRSElapsedTime": planned_length,
            "AirTime": unless_cancelled(air_time),
            "ArrDelay": unless_cancelled(late_end),
            "DepDelay": unless_cancelled(late_start),
            "Origin": pa.array(AIRPORTS).take(origin),
            "Dest": pa.array(AIRPORTS).take(destination),
            "Distance": distance,
            "TaxiIn": unless_cancelled(taxi_in),
            "TaxiOut": unless_cancelled(taxi_out),
            "Cancelled": cancelled.astype(int),
            "CancellationCode": pa.array(["", "A", "B", "C"]).take(cancelled * random.integers(1, 4, rows)),
            "Diverted": (random.random(rows) < 0.002).astype(int),
            **{
                name: pa.array(late_end * (cause == number), mask=cancelled | (late_end < 15))
                for number, name in enumerate(DELAY_CAUSES)
            },
        }
    )
