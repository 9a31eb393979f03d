import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from reconciler.simulation import documents
from reconciler.simulation.documents import BadFile, read_documents

CLEAN = "a: {x: 1, y: café}\nb: {x: 1, y: café}\n"
SAVED = {
    "a byte order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "comments and empty documents": f"# Hello\n---\n---\n{CLEAN}...\n---\n# Bye\n".encode(),
    "anchors and merges": "a: &a {x: 1, y: café}\nb: {<<: *a, x: 1}\n".encode(),
    "JSON with tabs": json.dumps(yaml.safe_load(CLEAN), indent="\t").encode(),
    "JSON from PowerShell": json.dumps(yaml.safe_load(CLEAN), indent=4).replace("\n", "\r\n").encode("utf-16"),
    "JSON with a byte order mark": json.dumps(yaml.safe_load(CLEAN)).encode("utf-8-sig"),
    "YAML that begins like JSON": '{"a": &a {x: 1, y: café}, b: *a}'.encode(),
    "several merges, of which the first wins": "a: &a {y: café, x: 1}\nb: {<<: [*a, {x: 2}]}".encode(),
}
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))
REFUSED = {
    "a repeated key": (b"a: 1\nb:\n  c: 1\n  c: 2\n", r"file.yaml:4:3: 'c' is already given on line 3"),
    "an alias bomb": (BOMB.encode(), r"file.yaml:\d+:\d+: aliases repeat more than the limit of 1,000,000"),
    "an alias within itself": (b"a: &a [*a]", "aliases repeat"),
    "deep nesting": (b"[" * 500, "file.yaml:1:101: nested deeper than the limit of 100"),
    "deep nesting by aliases": (b"a: &a " + b"[" * 60 + b"]" * 60 + b"\nb: " + b"[" * 60 + b"*a" + b"]" * 60, "deeper"),
    "an open bracket": (b"a: [1\nb: 2\n", "file.yaml:2:2: did not find expected ',' or ']'"),
    "another encoding": ("a: café\n".encode("cp1252"), "save it as UTF-8"),
    "a Python object": (b"a: !!python/object/apply:os.getcwd []", "file.yaml:1:4: the tag .* means nothing here"),
    "a wrong tag": (b"a: !!int many", "file.yaml:1:4: this is not what its tag says"),
    "a code fence": (b"```yaml\na: 1\n```", "file.yaml:1:1: .* remove the lines of ```"),
    "a tab": (b"a:\n\tb: 1", "file.yaml:2:1: .* not tabs"),
    "a no-break space": ("a:\xa01\nb: 2".encode(), "file.yaml:2:2: .* no-break space"),
    "JSON under a comment": (b'// Ours\n{\n"a": 1}', "remove the // comment"),
    "an alias with no anchor": (b"a: *b", "file.yaml:1:4: there is no &b above"),
    "a Helm template": (b"a: {{ .Values.a }}", "file.yaml:1:5: .* render it first"),
    "documents run together": (b"kind: List\nkind: List", "put a line of --- between"),
    "a repeated key in JSON": (b'{"a": {"b": 1, "b": 2}}', "file.yaml: 'b' is given twice"),
    "very deep nesting": (b"[" * 100_000, "nested deeper than the limit of 100"),
    "deep JSON": (b'{"a":' * 101 + b"1" + b"}" * 101, "file.yaml: nested deeper than the limit of 100"),
    "very deep JSON": (b'{"a":' * 100_000, "file.yaml: nested deeper than the limit of 100"),
}


def read(folder, data):
    (folder / "file.yaml").write_bytes(data)
    return [document.value for document in read_documents(folder / "file.yaml")]


@pytest.mark.parametrize("data", SAVED.values(), ids=list(SAVED))
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, data):
    assert read(tmp_path, data) == [yaml.safe_load(CLEAN)]


@pytest.mark.parametrize(("data", "message"), REFUSED.values(), ids=list(REFUSED))
def test_a_bad_file_is_refused_with_its_place(tmp_path, data, message):
    with pytest.raises(BadFile, match=message):
        read(tmp_path, data)


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    assert read(tmp_path, b"#" * 2**20) == read_documents(tmp_path / "file.yaml", 1) == []
    (tmp_path / "file.yaml").write_bytes(b"#" * (2**20 + 1))
    with pytest.raises(BadFile, match="larger than the limit of 1 MiB"):
        read_documents(tmp_path / "file.yaml", 1)


def test_json_values_may_follow_each_other_and_never_meet_the_yaml_parser(tmp_path, monkeypatch):
    monkeypatch.delattr(documents, "Reader")
    assert read(tmp_path, b'{"a": "\\ud83c\\udf0a"}\n{"b": 1e3}\n') == [{"a": "🌊"}, {"b": 1000}]


def test_json_that_was_cut_short_is_refused_with_its_place(tmp_path):
    (tmp_path / "pods.json").write_text('{\n"items": [\n{"kind": "Po')
    with pytest.raises(BadFile, match=r"pods.json:3:10: Unterminated string.*saved to its end"):
        read_documents(tmp_path / "pods.json")


def test_a_merged_value_is_blamed_where_it_was_written(tmp_path):
    (tmp_path / "file.yaml").write_text("a: &a\n  x: 1\nb:\n  y: 2\n  <<: *a\n")
    [top] = read_documents(tmp_path / "file.yaml")
    assert str(top["b"]["x"].error("no")).endswith("file.yaml:2: b.x: no")


def test_a_place_in_json_has_its_line(tmp_path):
    (tmp_path / "file.json").write_text('{"a": 1}\n{"a": "],",\n"b": [{},\n{"c":\n2}]}')
    _, second = read_documents(tmp_path / "file.json")
    assert str(second["b"][1]["c"].error("no")).endswith("file.json:5: b[1].c: no")
    assert str(second["b"][1]["d"].error("no")).endswith("file.json:4: b[1].d: no")


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text("01.e-_ax ~\n'")
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text("ab1 "), inner), max_leaves=8)


@settings(max_examples=25)
@given(VALUES)
def test_what_pyyaml_writes_is_read_back(tmp_path_factory, value):
    twice = {"a": value, "b": value}  # A collection is written as an anchor and an alias.
    assert read(tmp_path_factory.getbasetemp(), yaml.safe_dump(twice).encode()) == [twice]


def test_keys_dates_and_clock_times_stay_text(tmp_path):
    assert read(tmp_path, b"on: 2027-13-45\n1: 1:30\nx: =") == [{"on": "2027-13-45", "1": "1:30", "x": "="}]


PIECES = ["a", "1", ": ", "- ", "\n", "  ", "[", "]", "{", "}", ",", "&a ", "*a", "<<: ", "? ", "!!set ", "'", "---\n"]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_is_read_or_refused_in_one_line(tmp_path_factory, text):
    try:
        outcome = repr(read(tmp_path_factory.getbasetemp(), text.encode()))
    except BadFile as error:
        outcome = str(error)
    assert "\n" not in outcome
