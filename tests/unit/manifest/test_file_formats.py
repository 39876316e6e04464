"""Files as people save them read as the clean file does, and limits refuse quickly."""

import pytest

from benchcell.errors import InputError

CLEAN = """\
fusers: [eager, inductor]
modes: train
check: false
tolerance: 0.001
timeout: 5m
benchmarks:
  - model: mlp
    shapes: {batch: 1000}
"""
TABLE = "batch,width\n8,256\n1000,64\n"
WITH_TABLE = "fusers: eager\nbenchmarks: {model: %s, shapes: shapes.csv}"
ENCODINGS = ["utf-8-sig", "utf-16", "utf-32"]


@pytest.mark.parametrize(
    "saved",
    [
        *(CLEAN.encode(encoding) for encoding in ENCODINGS),
        CLEAN.replace("\n", "\r\n"),
        ("\ufeff" + CLEAN.replace("\n", "\r\n")).encode("utf-16-be"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" ", "\xa0").encode(),
        CLEAN.upper(),
        CLEAN.title(),
        CLEAN.replace(": ", " :  ").replace("\n", "  \n\n"),
        CLEAN.replace("train", '" train "').replace("5m", "5 min"),
        CLEAN.replace("1000", "1e3").replace("0.001", "1e-3"),
        CLEAN.replace("false", "no"),
        f"---\n{CLEAN}...\n",
        CLEAN.replace("- model: mlp", "- <<: &base {model: mlp}"),
    ],
)
def test_a_manifest_reads_as_the_clean_one(planner, saved):
    assert planner.groups(saved) == planner.groups(CLEAN)


def test_json_indented_with_tabs_reads(planner):
    saved = '{\n\t"benchmarks": {\n\t\t"model": "mlp", "name": "\\ud83d\\ude00"\n\t}\n}'
    assert planner.members(saved, name="bench.json")[0].cell.benchmark == "\U0001f600"


def test_spaces_and_accents_in_a_path_are_found(planner):
    folder = planner.folder / "mes modèles"
    folder.mkdir()
    (folder / "a b.py").write_text("def net(): ...")
    (member,) = planner.members("fusers: eager\nbenchmarks: {model: 'mes modèles/a b.py:net'}")
    assert member.cell.workload.model == f"{folder}/a b.py:net"


def shapes_of(planner, saved, model="mlp"):
    (planner.folder / "shapes.csv").write_bytes(saved.encode() if isinstance(saved, str) else saved)
    return [member.cell.workload.shape for member in planner.members(WITH_TABLE % model)]


@pytest.mark.parametrize("model", ["mlp", "'m.py:free'"])
@pytest.mark.parametrize(
    "saved",
    [
        *(TABLE.encode(encoding) for encoding in ENCODINGS),
        TABLE.replace("\n", "\r\n"),
        TABLE.replace(",", ";"),
        TABLE.replace(",", "\t"),
        TABLE.replace(",", " , "),
        TABLE.replace("\n", ",,\n,,\n\n"),
        TABLE.replace("1000", "1.00E+03"),
        TABLE.replace("8", '"8"'),
        "sep=;\n" + TABLE.replace(",", ";"),
        "Shapes for March, 2026\n\n" + TABLE,
        "Shapes,\n" + TABLE,
        TABLE.replace("\n", "\r\r\n"),
        "Exported by;me\n\n" + TABLE.replace(",", ";"),
        ("Modèles\n" + TABLE).encode("cp1252"),
    ],
)
def test_a_shape_table_reads_as_the_clean_one(planner, saved, model):
    expected = [{"batch": 8, "width": 256}, {"batch": 1000, "width": 64}]
    assert shapes_of(planner, saved, model) == expected


@pytest.mark.parametrize("encoding", ["utf-8", *ENCODINGS])
@pytest.mark.parametrize("key", ["n", "BM", "MZ", "ID3", "aé"])
def test_a_tiny_table_reads_even_if_it_starts_like_a_binary_file(planner, key, encoding):
    saved = f"{key}\n8\n".encode(encoding)
    assert shapes_of(planner, saved, "'m.py:free'") == [{key: 8}]
    assert planner.notices == []


def test_windows_1252_is_read_with_a_notice(planner):
    assert shapes_of(planner, "BM\nété".encode("cp1252"), "'m.py:free'") == [{"BM": "été"}]
    assert planner.notices == ["shapes.csv is not UTF-8, so it is read as windows-1252"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", *ENCODINGS])
@pytest.mark.parametrize(
    ("name", "saved"),
    [("s.csv", "op\n%s\n"), ("s.yaml", "- op: %s\n"), ("s.jsonl", '{"op": "%s"}\n')],
)
def test_text_is_the_same_in_each_encoding_of_windows(planner, name, saved, encoding, newline):
    text = "Größe “µs” €5"
    (planner.folder / name).write_bytes((saved % text).replace("\n", newline).encode(encoding))
    (member,) = planner.members("fusers: eager\nbenchmarks: {model: 'm.py:free'}", shapes=[name])
    assert member.cell.workload.shape == {"op": text}


def test_an_installed_detector_of_encodings_is_never_asked(planner, monkeypatch):
    monkeypatch.setattr("bs4.dammit._chardet_dammit", lambda data: pytest.fail("it was asked"))
    saved = TABLE.encode() + "# 小さい、速い 表\n".encode("shift_jis")
    assert shapes_of(planner, saved) == [{"batch": 8, "width": 256}, {"batch": 1000, "width": 64}]
    assert planner.notices == ["shapes.csv is not UTF-8, so it is read as latin-1"]


def test_an_empty_file_is_refused_in_one_line(project):
    project.write("bench.yaml", "")
    # In a process of its own, because pytest would capture the decoder's log.
    result = project.finish(project.start("list", "bench.yaml"))
    assert result.stderr == "benchcell: bench.yaml is empty\n"


def test_headers_fold_to_the_factorys_keys_and_a_title_gets_a_notice(planner):
    assert shapes_of(planner, "Shapes\nBatch\n8\n", "'m.py:net'") == [{"batch": 8}]
    assert planner.notices == ["shapes.csv:1: read as a title, not as a shape"]


def test_a_decimal_comma_reads_where_it_cannot_be_thousands(planner):
    assert shapes_of(planner, "a;p\n1;0,5\n", "'m.py:free'") == [{"a": 1, "p": 0.5}]
    assert planner.notices == [
        "shapes.csv:2: a comma between digits, as in 0,5, is a decimal point"
    ]


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("8,256\n64,512\n", ":1: no header"),
        ("4,4\n" + TABLE, ":1: this row is above the header"),
        ("batch;width\n8;1,024\n", ":2: width: 1,024 is ambiguous"),
        ("batch;width\n8;1.024\n", ":2: width: 1.024 is ambiguous"),
        (TABLE + "#DIV/0!,2\n", ":4: batch is '#DIV/0!'"),
        (TABLE + "16\n", ":4: width has no value"),
        (TABLE + "1,2,3\n", ":4: '3' is in column 3"),
        (TABLE + "Total,320\n", ":4: batch is 'Total'"),
        (TABLE + TABLE, ":4: batch is 'batch'"),
        (TABLE + "010,2\n", ":4: batch: 010 could be"),
        ('batch,kernel\n8,"3,3"\n', r':2: kernel: 3,3 is ambiguous; .* "\[3, 3\]"'),
        ("batch;width\n8;1\xa0024\n", ":2: width: 1.024 is ambiguous"),
        (TABLE.encode("utf-16-le"), r":1: U\+0000 is not text; save the file as UTF-8"),
        ("op\nrelu\n\x1a", r":3: U\+001A is not text"),
        ("batch,batch\n1,2\n", ":1: two columns"),
        ("batch,width\n", ":1: there is no shape"),
    ],
)
def test_an_ambiguous_table_names_the_line_and_the_cause(planner, saved, message):
    with pytest.raises(InputError, match=f"shapes.csv{message}"):
        shapes_of(planner, saved, "'m.py:free'")


def test_a_json_file_lists_shapes(planner):
    (planner.folder / "s.json").write_text('[{"batch": 2}, {"batch": 1e1}]')
    ids = planner.ids("fusers: eager\nbenchmarks: {model: mlp, shapes: s.json}")
    assert ids == ["mlp/batch=2/eager", "mlp/batch=10/eager"]


def _laughs():
    levels = [f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]" for i in range(1, 12)]
    return "\n".join(["a0: &a0 x", *levels])


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (_laughs(), "values, with aliases expanded"),
        ("a: &a [*a]", "no finished anchor"),
        ("[" * 100_000, "nest"),
        ("[" * 40 + "]" * 40, "nested more than 32 deep"),
        ("\n".join(["a0: &a0 x", *(f"a{i + 1}: &a{i + 1} [*a{i}]" for i in range(40))]), "nested"),
        ("#" * 16_000_001, "over 16 MB"),
        (CLEAN.replace("1000", "{from: 1, to: 1e15, step: 1}"), "over the limit"),
        (CLEAN.replace("1000", "&r {from: 1, to: 999, step: 1}, width: *r"), "998,001 shapes"),
        (CLEAN.replace("1000", "{from: 1, to: 100001, step: 1}"), "200,002 cells"),
    ],
    ids=range(9),
)
def test_input_past_a_limit_is_refused(planner, manifest, message):
    with pytest.raises(InputError, match=message):
        planner.groups(manifest)


@pytest.mark.slow
def test_a_hundred_thousand_cells_can_be_planned(planner):
    assert len(planner.ids(CLEAN.replace("1000", "{from: 1, to: 50000, step: 1}"))) == 100_000


@pytest.mark.parametrize("rule", ["|-|", "| :-: |", "|--:|"])
def test_any_rule_of_a_markdown_table_is_left_out(planner, rule):
    (planner.folder / "t.md").write_text(f"| name |\n{rule}\n| a |\n")
    manifest = "fusers: eager\nbenchmarks: {model: 'm.py:free', shapes: t.md}"
    assert planner.ids(manifest) == ["free/name=a/eager"]
