"""Which values are secrets, and the spellings in which they are found."""

import html
import json
import shlex
from urllib.parse import quote, quote_plus

import pytest

from benchcell import masking
from benchcell.masking import (
    MASK,
    is_masked,
    masked,
    masked_data,
    masked_errors,
    masked_file,
    masked_output,
    note_command,
    note_variables,
)
from benchcell.processes.log import KEPT_BYTES, Log

TOKEN = "hf_Qx7Lm2Vb9Zr4Tk8Wn3Yc"


@pytest.mark.parametrize(
    "name",
    ["HF_TOKEN", "TRITON_REDIS_PASS", "PGPASSWORD", "MY_KEY", "apiKey", "SECRET_2", "db_password"],
)
def test_a_variable_with_a_secret_word_in_its_name_is_masked(name):
    note_variables([(name, "swordfish")])
    assert masked("it is swordfish!") == f"it is {MASK}!"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TOKENIZERS_PARALLELISM", "swordfish"),
        ("MAX_TOKENS", "swordfish"),
        ("BYPASS_MONKEY", "swordfish"),
        ("HF_TOKEN", "shorter"),
        ("KEY_FILE", __file__),
    ],
)
def test_other_names_short_values_and_paths_are_not(name, value):
    note_variables([(name, value)])
    assert masked(value) == value


@pytest.mark.parametrize(
    "spell",
    [
        str,
        json.dumps,
        lambda text: json.dumps(json.dumps(text)),
        repr,
        lambda text: repr(text.encode()),
        shlex.quote,
        lambda text: json.dumps(shlex.quote(text)),
        quote,
        quote_plus,
        html.escape,
    ],
)
def test_a_value_is_found_however_it_is_escaped(spell):
    value = "Qx7'Lm2\"Vb9 \\Zr4/é&Tk8\nWn3"
    note_variables([("DB_PASS", value)])
    assert masked_output(spell(f"<{value}>")) == spell("<X>").replace("X", MASK)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("pkg @ https://me:pw@host/pkg.whl", "pkg @ https://me:*@host/pkg.whl"),
        ("git+https://me:p@ss@host/repo@v1", "git+https://me:*@host/repo@v1"),
        ("https://me@corp.example:a/b@host/", "https://me@corp.example:*@host/"),
        ("redis://:1234@host:6379", "redis://:*@host:6379"),
        (f"https://{TOKEN}@host/repo", "https://*@host/repo"),
        (f"https://{TOKEN}:x-oauth-basic@host", "https://*:*@host"),
        ("ssh://developer@host/repo", None),
        ("git+https://host:8443/repo@main", None),
        ("tcp://host:8786,me@example.invalid", None),
        ('["https://host","a:b@c"]', None),
    ],
)
def test_a_login_in_a_url_is_masked(url, shown):
    assert masked_output(url) == (shown or url).replace("*", MASK)
    assert masked(masked(url)) == masked(url)


def test_a_command_and_a_urls_variable_give_their_secrets_away():
    note_command(
        [f"NPM_TOKEN={TOKEN} make", "https://host/a.whl?token=Zr4Tk8Wn3", "A_KEY=$B_KEY_1"]
    )
    note_variables([("PIP_INDEX_URL", "https://me:sword%21fish@host")])
    assert masked(f"{TOKEN} Zr4Tk8Wn3 sword!fish $B_KEY_1") == f"{MASK} {MASK} {MASK} $B_KEY_1"


def test_the_start_of_a_value_is_masked_where_a_message_was_cut():
    note_variables([("HF_TOKEN", TOKEN)])
    assert masked(f"ValueError: {TOKEN[:15]} (m.py:3)") == f"ValueError: {MASK} (m.py:3)"


@pytest.mark.parametrize("shift", [1, 5, len(TOKEN) - 1])
def test_a_log_has_no_part_of_a_value_that_arrived_in_pieces_or_lay_on_its_cut(shift):
    note_variables([("HF_TOKEN", TOKEN)])
    start = TOKEN + "." * (KEPT_BYTES - len(TOKEN) - shift)
    data = (start + TOKEN + "." * 100 + TOKEN + "." * (KEPT_BYTES - shift)).encode()
    log = Log()
    for piece in (data[:shift], data[shift:]):
        log.write(piece)
    before, _, after = log.text().split("\n")
    assert (before.rstrip("."), after.strip(".")) == (MASK, "")


def test_a_number_is_masked_in_a_log_but_stays_a_number_in_data():
    note_variables([("SORT_KEY", "12345678")])
    assert masked("key 12345678 at 0.12345678 s") == f"key {MASK} at 0.12345678 s"
    assert masked_output("net,12345678") == "net,12345678"
    assert masked_output("{SORT_KEY: 12345678}") == f"{{SORT_KEY: {MASK}}}"
    line = json.dumps({"peak_memory_bytes": 12345678, "reason": "12345678"}) + "\n"
    saved = json.loads(masked_file("results.jsonl", line))
    assert saved == {"peak_memory_bytes": 12345678, "reason": MASK}


def test_keys_commits_and_benchcells_own_words_are_never_changed():
    commit = "0123456789abcdef0123456789abcdef01234567"
    note_variables([("CACHE_KEY", commit), ("DB_PASS", "benchmark"), ("A_KEY", "inconclusive")])
    data = {"command": ["--base", commit], "git_commit": commit}
    data |= {"benchmark": "net", "verdict": "inconclusive"}
    assert masked_data(data) == data and not is_masked(data)
    assert is_masked(masked_data({"command": ["--build", "login benchmark"]}))


def test_an_error_and_its_cause_are_masked():
    note_variables([("HF_TOKEN", TOKEN)])
    with pytest.raises(ValueError) as caught, masked_errors():
        raise ValueError(TOKEN) from KeyError(TOKEN)
    assert caught.value.args == caught.value.__cause__.args == (MASK,)


@pytest.mark.parametrize(
    "command", ["get --token={}", "get --api-key '{}'", 'curl -H "Authorization: Bearer {}"']
)
def test_a_token_in_an_option_or_a_header_of_a_command_is_masked(command):
    token = "Mn3Bv6Cx9Za2Sd5Fg8" + str(len(command))
    masking.note_command([command.format(token)])
    assert masking.masked(command.format(token)) == command.format(masking.MASK)
