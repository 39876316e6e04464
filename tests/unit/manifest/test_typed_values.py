"""What people type is read as they mean it, or gets a message that names the cause."""

import json

import jsonschema
import pytest
import yaml

from benchcell.errors import InputError
from benchcell.manifest.schema import published

FREE = "fusers: eager\nbenchmarks:\n  - model: m.py:free\n"
TWO_SHAPES = [{"batch": 8, "width": 256}, {"batch": 1000, "width": 64}]


def shapes(planner, manifest, **options):
    return [member.cell.workload.shape for member in planner.members(manifest, **options)]


def table(planner, saved, model="free"):
    (planner.folder / "s.csv").write_text(saved)
    return shapes(planner, FREE.replace("free", model) + "    shapes: s.csv")


def test_only_the_unquoted_word_none_is_null(planner):
    members = planner.members(FREE, shapes=["bias=None,True,none,'NONE',[None]"])
    values = [member.cell.workload.shape["bias"] for member in members]
    assert values == [None, True, "none", "NONE", [None]]
    assert members[0].cell.id == "free/bias=null/eager"
    assert shapes(planner, FREE + "    shapes: [{a: None, b: 'None'}]") == [
        {"a": None, "b": "None"}
    ]
    assert table(planner, "a\n1\nNone\n") == [{"a": 1}, {"a": None}]
    assert planner.notices == []


def test_none_is_null_in_rules_and_options_and_still_a_built_in_models_choice(planner):
    rule = "    shapes: {bias: [null, 1]}\nskip: {shape: {bias: None}, reason: r}"
    assert [bool(member.skip) for member in planner.members(FREE + rule)] == [True, False]
    variant = "fusers: {name: v, use: 'm.py:free', options: {tile: None}}\nbenchmarks: {model: mlp}"
    assert planner.members(variant)[0].cell.fuser.options == {"tile": None}
    pooled = "fusers: eager\nbenchmarks: {model: 'tbe:torch', shapes: {pooling: None}}"
    assert shapes(planner, pooled) == [{"pooling": "none"}]


@pytest.mark.parametrize(
    ("setting", "fix"),
    [
        ("shapes: {size: [(3, 224), (1, 32)]}", "write a list as [3, 224]"),
        ("shapes: [{size: (3, 224)}]", "write a list as [3, 224]"),
        ("shapes: {size: [((1, 2), (3,))]}", "'((1' is cut off at a comma"),
        ("shapes: {op: [f(x, y)]}", "put text with a comma in quotes"),
        ("shapes: {batch: 1,8}", "{batch: [1, 8]}"),
        ("shapes: {é: é, batch:8}", "'batch:8' is a key without a value"),
        ("shapes: {batch=8}", "batch: 8"),
        ("shapes: batch=1,8", "{batch: [1, 8]}"),
        ("env: {CUDA_VISIBLE_DEVICES: 0,1}", "put text with a comma in quotes"),
        ("modes: eval, train", "[eval, train]"),
        ("fusers: eager, jit", "[eager, jit]"),
        ("shapes:", "it is empty"),
    ],
)
def test_a_value_that_yaml_would_split_is_refused_with_its_spelling(planner, setting, fix):
    with pytest.raises(InputError, match=r"bench\.yaml:4: ") as refusal:
        planner.groups(f"{FREE}    {setting}".encode())
    assert fix in str(refusal.value)


def test_a_tuple_in_an_option_is_refused(planner):
    with pytest.raises(InputError, match=r"--shape size.*a list as \[3, 224\]"):
        planner.groups(FREE, shapes=["size=(3,224)"])


@pytest.mark.parametrize(
    ("parameter", "text"),
    [
        ("v=True", "FALSCH"),
        ("v: bool", "ЛОЖЬ"),
        ("*, v=(3, 224)", "(3, 224)"),
        ("a=None, v=-1", "2**10"),
        ("v: int | None = None", "'8'"),
    ],
)
def test_text_for_a_parameter_of_another_type_gets_one_notice(planner, parameter, text):
    (planner.folder / "m.py").write_text(f"def free({parameter}): ...")
    listed = f"{FREE}    shapes:\n      - v: {text}\n      - v: other\n"
    assert shapes(planner, listed) == [{"v": text.strip("'")}, {"v": "other"}]
    (notice,) = planner.notices
    assert notice.startswith("bench.yaml:5: ") and "is read as text" in notice


@pytest.mark.parametrize("parameter", ["v", "v='a'", "v=None", "v: int | str = 0"])
def test_text_for_a_parameter_that_may_take_it_gets_no_notice(planner, parameter):
    (planner.folder / "m.py").write_text(f"def free({parameter}): ...")
    assert shapes(planner, FREE, shapes=["v=same"]) == [{"v": "same"}]
    assert planner.notices == []


def test_ordinary_text_gets_no_notice(planner):
    words = ["relu", "7B", "3x3", "gelu(tanh)", "a/b.pt", "C#", "smile :)", "http://a/b"]
    listed = "".join(f"      - v: {word}\n" for word in words)
    assert shapes(planner, f"{FREE}    shapes:\n{listed}") == [{"v": word} for word in words]
    assert planner.notices == []


@pytest.mark.parametrize("name", ["s.jsonl", "s.json"])
def test_json_lines_are_a_list_whose_mistakes_name_their_line(planner, name):
    saved = "".join(f"{json.dumps(shape, separators=',:')}\n\n" for shape in TWO_SHAPES)
    (planner.folder / name).write_text(saved)
    assert shapes(planner, f"{FREE}    shapes: {name}") == TWO_SHAPES
    (planner.folder / name).write_text(saved + '{"batch": 1, "batch": 2}')
    with pytest.raises(InputError, match=f"{name}:5: "):
        planner.groups(f"{FREE}    shapes: {name}")


def test_a_title_with_a_space_is_named_as_the_mistake(planner):
    with pytest.raises(InputError, match="without spaces: batch_size"):
        table(planner, "Batch Size,n\n1,2\n")


def test_a_tuple_that_pyyaml_saved_is_a_list(planner):
    saved = yaml.dump({"benchmarks": {"model": "m.py:free", "shapes": [{"size": (3, 4)}]}})
    assert shapes(planner, saved)[0] == {"size": [3, 4]}


def test_descriptions_anchors_and_commented_out_lists_change_nothing(planner):
    saved = """\
description: 2026
x-common: &common {model: mlp, modes: train}
x-anything: [no, 010, {a: 1:30}]
skip:
  # - {fuser: te, reason: slow}
env:
benchmarks:
  - <<: *common
    description: >
      Two
      lines
    x-owner: me
    preload:
"""
    assert planner.groups(saved) == planner.groups("benchmarks: {model: mlp, modes: train}")
    assert planner.notices == []
    jsonschema.validate(yaml.safe_load(saved.replace("2026", "text")), published())


@pytest.mark.parametrize("model", ["net", "free"])
@pytest.mark.parametrize(
    "saved",
    [
        ",batch,width\n0,8,256\n1,1000,64\n",
        "Unnamed: 0,batch,width\n0,8,256\n1,1000,64\n",
        "# batch,width\n8.000000000000000000e+00,2.560000000000000000e+02\n1.0e+03,6.4e+01\n",
        "# batch width\n8.000000000000000000e+00 2.560000000000000000e+02\n1.0e+03 6.4e+01\n",
        "# made by a script\n# batch,width\n8 256\n1000 64\n",
        "#batch;width\n8;256\n1000;64\n",
        " batch  width\n     8    256\n  1000     64\n",
        "| batch | width |\n|---|--:|\n| 8 | 256 |\n| 1000 | 64 |\n",
        '# Shapes for the encoder\nbatch,width\n"8" ,256\n# a large one\n1000,64\n',
    ],
)
def test_tables_from_pandas_numpy_and_markdown_read(planner, saved, model):
    assert json.dumps(table(planner, saved, model)) == json.dumps(TWO_SHAPES)
    assert planner.notices == []


@pytest.mark.parametrize(
    ("saved", "expected", "notice"),
    [
        ("op,n\n#1 relu,1\ngelu,2\n", [{"op": "gelu", "n": 2}], ":2: this row starts with #"),
        ("op,n\ngelu,2\n# relu,1\n", [{"op": "gelu", "n": 2}], ":3: this row starts with #"),
        ('"","n"\n"1",5\n"7",6\n', [{"n": 5}, {"n": 6}], ":1: the first column has no name"),
    ],
)
def test_a_doubtful_table_gets_one_notice(planner, saved, expected, notice):
    assert table(planner, saved) == expected
    (given,) = planner.notices
    assert given.startswith(f"s.csv{notice}")


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ('n,op\n1,"relu\n2,gelu\n3,tanh\n', ":2: a quote is not closed"),
        ('n,op\n1,relu\n2,"gelu', ":3: a quote is not closed"),
        ('n,op\n1,"relu\n2,"gelu"\n', ":2: a quote is not closed"),
        ("a,b\n(3, 224)\n", r':2: .* in quotes, as "\[3, 224\]"'),
        (",b\n5,1\n5,2\n", ":2: '5' is in column 1, which has no name"),
    ],
)
def test_a_broken_row_is_refused_at_its_line(planner, saved, message):
    with pytest.raises(InputError, match=f"s.csv{message}"):
        table(planner, saved)


def test_a_header_with_a_space_is_the_factorys_key(planner):
    (planner.folder / "m.py").write_text("def net(batch_size, act): ...")
    assert table(planner, "Batch size,Act\n8,relu\n", "net") == [{"batch_size": 8, "act": "relu"}]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
def test_a_model_file_from_windows_is_understood(planner, encoding):
    declaration = "# coding: latin-1\r\n" * (encoding == "latin-1")
    source = f"{declaration}def free(batch):\r\n    'é'\r\n"
    (planner.folder / "m.py").write_bytes(source.encode(encoding))
    assert shapes(planner, FREE, shapes=["Batch=1"]) == [{"batch": 1}]


def test_a_file_that_cannot_be_read_is_named_for_what_it_is(planner):
    (planner.folder / "s.xlsx").write_bytes(b"PK\3\4\0")
    with pytest.raises(InputError, match=r"s\.xlsx is a spreadsheet"):
        planner.groups(FREE, shapes=["s.xlsx"])
    with pytest.raises(InputError, match="a notebook cannot be imported"):
        planner.groups("benchmarks: {model: 'm.ipynb:net'}")
    (planner.folder / "m.py").write_text("def free(): ...", "utf-16")
    with pytest.raises(InputError, match=r"Python cannot decode m\.py; save it as UTF-8"):
        planner.groups(FREE)


def test_a_skip_list_drops_no_entry_silently(planner):
    manifest = FREE + "skip_lists: skips.yaml"
    (planner.folder / "skips.yaml").write_text("skip:\n  all:\n    - free: too slow\n")
    with pytest.raises(InputError, match=r"skips\.yaml:3: an entry must be only a model's name"):
        planner.groups(manifest)
    (planner.folder / "skips.yaml").write_text("skip:\n  all:\n    - free\n    - a, b\n")
    assert planner.members(manifest)[0].skip
    assert planner.notices[0].startswith("skips.yaml:4: 'a, b' is read as one name")


def test_a_key_that_kwargs_would_swallow_gets_a_notice(planner):
    (planner.folder / "m.py").write_text("def free(batch=1, **more): ...")
    table(planner, "Batch\n1\n2\n")
    assert planner.notices == [
        "s.csv:2: 'Batch' goes to the **kwargs of free; did you mean 'batch'?"
    ]


@pytest.mark.parametrize(
    ("saved", "cause"),
    [(f"```yaml\n{FREE}```", "in '```yaml'"), ('// a\n{\n"a": 1}', "not with //")],
)
def test_a_code_fence_or_a_comment_of_javascripts_is_named(planner, saved, cause):
    with pytest.raises(InputError, match=cause):
        planner.groups(saved)
