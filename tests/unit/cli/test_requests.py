"""A request is the same as words, as saved data, and as an earlier release's saved words."""

import json

import pytest

from benchcell.cli.dispatch import COMMANDS, parse
from benchcell.requests.commands import SAVED_KINDS, from_data, to_data
from benchcell.requests.options import Form
from benchcell.results.run_info import read_info

VALUES = {"jobs": "3", "shard": "1/2", "build_timeout": "5m", "time_limit": "5m", "max_p99": "5ms"}
VALUES |= {"min_cosine": "0.9", "max_score_drop": "0.1"}


def read(words):
    command, keywords = parse(words)
    return command.REQUEST.from_keywords(keywords)


def with_every_option(name):
    """Returns a request that gives each option an awkward value."""
    kind, keywords = (
        parse(
            [
                name,
                *{"diff": "ab", "merge": "a", "report": "a"}.get(name, ""),
                *["--good=a"] * (name == "bisect-step"),
            ]
        )[0].REQUEST,
        {},
    )
    for option in kind.options():
        is_a_word_of_its_own = option.flag is None or option.form is Form.SEVERAL
        text = "it's a b" if is_a_word_of_its_own else "-it's a=b"
        text = option.choices[-1] if option.choices else VALUES.get(option.keyword, text)
        keywords[option.keyword] = option.form is Form.SWITCH or [text, text]
    keywords.pop("cluster", None)  # it excludes --jobs
    return kind.from_keywords(keywords)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_request_reads_back_from_its_words(name):
    request = with_every_option(name)
    assert read(request.to_words()) == request


@pytest.mark.parametrize("name", SAVED_KINDS)
def test_a_request_reads_back_from_its_saved_data(name):
    request = with_every_option(name)
    assert from_data(json.loads(json.dumps(to_data(request)))) == request


@pytest.mark.parametrize(
    "words",
    [
        [
            "run",
            "-kmlp",
            "--quick",
            "a.yaml",
            "-x=b",
            "--shape",
            "n=1",
            "--shape=m=2",
            "--jobs",
            "2",
        ],
        [
            "compare",
            "--gate",
            "-memory",
            "--self",
            "--base-with",
            "a",
            "--base-with",
            "b",
            "c.yaml",
        ],
        ["fastest", "mlp", "--min-snr-db", "30", "--output", "fast.py"],
    ],
)
def test_the_words_of_an_earlier_release_become_the_request_that_they_made(tmp_path, words):
    (tmp_path / "run.json").write_text(json.dumps({"benchcell": "0.1.0", "command": words}))
    assert read_info(tmp_path).saved_request() == read(words)


@pytest.mark.parametrize(
    "data",
    [{}, {"command": []}, {"command": "run", "later": True}, {"command": "run", "jobs": "0"}],
)
def test_a_damaged_request_is_no_request(data):
    assert from_data(data) is None
