"""The README and the guides are run, and every page's commands, YAML and links are checked against the binary."""

import functools
import json
import re
import shlex
from urllib.parse import unquote, urlsplit

import jsonschema
import pytest
from engine_fixtures import ROOT
from pages import STAND_INS, fences, lines, run_page, tokens, without_comment
from ruamel.yaml import YAML

README = ROOT / "README.md"
GUIDES = sorted(ROOT.glob("docs/guides/*.md"))
MANUAL = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [README, ROOT / "CHANGELOG.md", *MANUAL, *ROOT.glob("reports/*/README.md")]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@each([README, *GUIDES])
def test_the_commands_work_in_order_from_an_empty_folder(page, binary, tmp_path):
    run_page(page, binary, tmp_path)


def test_each_stand_in_is_for_a_command_of_the_readme():
    assert set(STAND_INS) <= {without_comment(line) for fence in fences(README, "sh") for line in lines(fence)}


@pytest.fixture(scope="module")
def interface(layoutbench):
    """The subcommands and the flags that a command's help lists."""

    @functools.cache
    def interface(*command):
        text = layoutbench(*command, "--help").stdout
        listed = re.search(r"^Commands:\n(.*?)\n\n", text, re.DOTALL | re.MULTILINE)
        subcommands = re.findall(r"^  (\S+)", listed[1], re.MULTILINE) if listed else []
        return subcommands, re.findall(r"^ {2,6}(?:-\w, )?(--[\w-]+)", text, re.MULTILINE)

    return interface


@each(PAGES)
def test_commands_and_flags_exist(page, interface):
    """Of lines that call layoutbench, and of mentions such as `consolidate --out`."""
    mentions = [token.content for token in tokens(page) if token.type == "code_inline"]
    calls = [f"layoutbench {text}" for text in mentions if " --" in text and text.split()[0] in interface()[0]]
    texts = [*mentions, *(line for fence in fences(page, "sh", "") for line in lines(fence))]
    calls += [call[0] for text in texts if (call := re.search(r"(?<!\S)layoutbench [^|>]*", text))]

    for call in calls:
        words, command = shlex.split(call.partition(" -- ")[0], comments=True)[1:], []
        # `serve` is hidden from the list, so the binary is asked about each name.
        while words and interface(*command)[0] and re.fullmatch(r"[a-z][\w-]*", words[0]):
            command.append(words.pop(0))
        flags = {word.partition("=")[0] for word in words if word.startswith("--")}
        assert flags <= set(interface(*command)[1]), call


@each(PAGES)
def test_workloads_and_parts_of_them_fit_the_schema(page, layoutbench):
    schema = json.loads(layoutbench("workloads", "schema").stdout)
    for fence in fences(page, "yaml"):
        keys = YAML(typ="safe").load(fence.content) or {}
        if keys.keys() & {"dataset", "layouts", "engines", "variants", "queries", "capacity"}:
            jsonschema.validate({"dataset": "tpcds", "queries": "star"} | keys, schema)


def links(page):
    """The file and the anchor of each link and image that stays in the repository."""
    for token in tokens(page):
        url = urlsplit(token.attrs.get("href") or token.attrs.get("src") or "")
        if token.type in ("link_open", "image") and not url.scheme:
            yield (page.parent / unquote(url.path)).resolve() if url.path else page, unquote(url.fragment)


def anchors(page):
    return {token.attrs["id"] for token in tokens(page) if token.type == "heading_open"}


@each(PAGES)
def test_links_lead_somewhere(page):
    broken = [
        (file, anchor) for file, anchor in links(page) if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken


def test_the_readme_or_the_index_of_internals_links_to_every_page():
    indexes = [README, ROOT / "docs/internals/README.md"]
    assert {page.resolve() for page in MANUAL} <= {file for index in indexes for file, _ in links(index)}


def test_the_manual_stays_short():
    pages = [README, *(page for page in MANUAL if page.parent.name != "internals")]
    assert sum(len(page.read_text().split()) for page in pages) <= 22_000
