"""The workload schema under an independent validator, held against the parser."""

import json

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

BASE = "dataset: events\nqueries: events/q01\n"

VALID = [
    "tables: events\ndescription:\nrounds: 2\ncache: cold\ntimeout: 1h 30min\nweights: {q01: 0.5}",
    "tables:\ntimeout: 1.5s",
    "layouts: {a: , b: {partition_by: [date, 'bucket(city, 4)'], sort_by: amount, file_size: 1.5 MB}}",
    "layouts: {a: {file_size: 65536, key_naming: hashed}, b: {format: orc, codec: none, bloom_filters: [city]}}",
    "layouts: {a: {ingest: {consumers: 2, assignment: roundrobin, flush: 5m, flush_size: 1mib, topics: 2}}}",
    "layouts: {a: {storage: hdfs}, b: {storage: {extends: s3-standard, latency: 50ms, prefix_limit: null}}}",
    "layouts: {a: &files {files_per_partition: 2}, b: {<<: *files, codec: zstd}, c: {consolidates: a}}",
    "engines: datafusion",
    "engines: [datafusion]",
    "engines: {datafusion: , again: {profile: datafusion, variants: default, analyze: true}}",
    "variants: {a: , b: {memory: 2G, settings: {datafusion.execution.batch_size: 1024}}}",
    "variants: {a: {settings: {datafusion.catalog.default_schema: {env: SCHEMA_NAME}}}}",
    "capacity: {load: , memory: {limits: [12.5%, 2GB]}, scale: {scales: [1, 2], predict: 10}}",
    "capacity: {load: {think: 0, users: [1, 2]}}",
]

MISTAKES = [
    "layout: {a: {}}",
    "layouts: {a: {partiton_by: date}}",
    "layouts: {a: {codec: snapy}}",
    "layouts: {a: {format: csv}}",
    "layouts: {a: {file_size: 64}}",
    "layouts: {a: {file_size: 64 megs}}",
    "layouts: {a: {files_per_partition: 0}}",
    "layouts: {a: {existing: false}}",
    "layouts: {a: {storage: s4}}",
    "layouts: {a: {storage: {latency: 5ms}}}",
    "layouts: {a: {storage: {extends: hdfs, latncy: 5ms}}}",
    "layouts: {a: {ingest: {consumer: 2}}}",
    "layouts: [flat]",
    "layouts: {}",
    "engines: {datafusion: {setings: {}}}",
    "variants: {a: {runtime_filters: true}}",
    "variants: {a: {settings: {a: [1]}}}",
    "variants: {a: {memory: 512}}",
    "runs: 0",
    "runs: many",
    "scale: 0",
    "timeout: 30",
    "cache: hot",
    "capacity: {memory: {limits: [half]}}",
    "capacity: {load: {percentile: 0.95}}",
]


@pytest.fixture(scope="module")
def errors(layoutbench):
    """What the schema finds wrong with a workload's text."""
    schema = json.loads(layoutbench("workloads", "schema").stdout)
    Draft7Validator.check_schema(schema)
    validator = Draft7Validator(schema)
    return lambda text: [error.message for error in validator.iter_errors(YAML(typ="safe", pure=True).load(text))]


def test_every_built_in_workload_is_valid(layoutbench, errors, tmp_path):
    names = [workload["name"] for workload in json.loads(layoutbench("workloads", "--json").stdout)["workloads"]]
    assert "quickstart" in names
    for name in names:
        layoutbench("init", tmp_path / f"{name}.yaml", "--from", name)
        assert errors((tmp_path / f"{name}.yaml").read_text()) == [], name


def test_what_init_writes_is_valid_and_runs(layoutbench, errors, tmp_path):
    layoutbench("init", cwd=tmp_path)
    layoutbench("generate", "events", "--scale", "0.0001", "--out", "mine", cwd=tmp_path)
    layoutbench("init", "own.yaml", "--dataset", "mine", "--queries", "events/q01", cwd=tmp_path)
    for file in ["workload.yaml", "own.yaml"]:
        assert errors((tmp_path / file).read_text()) == []
        cells = json.loads(layoutbench("run", file, "--json", cwd=tmp_path).stdout)["cells"]
        assert cells and all(cell["rows"] > 0 for cell in cells)


@pytest.mark.parametrize("lines", VALID + MISTAKES)
def test_the_schema_and_the_parser_agree(layoutbench, errors, tmp_path, monkeypatch, lines):
    monkeypatch.setenv("SCHEMA_NAME", "public")
    (tmp_path / "w.yaml").write_text(BASE + lines)
    layoutbench("run", "w.yaml", "--dry-run", cwd=tmp_path, status=0 if lines in VALID else 2)
    assert bool(errors(BASE + lines)) == (lines in MISTAKES), errors(BASE + lines)


def test_a_dataset_and_queries_are_required(errors):
    assert len(errors("runs: 1")) == 2
