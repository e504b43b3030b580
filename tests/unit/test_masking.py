import json
import shlex
import urllib.parse

import pytest
from hypothesis import given, strategies

from gpurun.base import masking

TOKEN = "hf_q7Zr2LmW9xTb4KdPa8Ys3NvE6uJc1HgRzX"


@pytest.fixture(autouse=True)
def nothing_learnt(monkeypatch):
    def forget():
        for cached in (masking._public_text, masking._is_public):  # noqa: SLF001
            cached.cache_clear()

    for name, empty in {"_secrets": {}, "_ends_in_json": set(), "_public_files": set()}.items():
        monkeypatch.setattr(masking, name, empty)
    forget()
    yield
    forget()


@pytest.mark.parametrize(
    "value",
    [
        TOKEN,
        "correcthorsebattery",
        "a few plain words, and a comma",
        "p@ss'w\"o\\rd#é2024",
        "/k7MdENg2bPxRf1CY9qT+wJ4lrXUt",
        "123456789012345",
        "postgres://ci:hunter2hunter@db/results",
        "-----BEGIN KEY-----\nMIIEvQ7xBAD4Nkq9w0BA\n-----END KEY-----",
    ],
)
@pytest.mark.parametrize(
    "spell", [str, lambda v: repr(v)[1:-1], lambda v: json.dumps(v)[1:-1], urllib.parse.quote_plus]
)
def test_a_value_is_masked_however_it_is_written(value, spell):
    masking.learn({"HUB": value})
    assert masking.text(f"<{spell(value)}>") == "<$HUB>"
    assert json.loads(masking.in_json(json.dumps({"a": [f"<{spell(value)}>"]}, ensure_ascii=False).encode())) == {
        "a": ["<$HUB>"]
    }


@pytest.mark.parametrize(
    "value",
    ["L2", "nightly", "0,1,2,3,4,5", "8.0;9.0+PTX", "16777216", "/data/models/llama", "/usr/bin:/bin", "~/weights/a.pt",
     "meta-llama/Llama-3-8B", "https://example.com/hub", "GPU-8f6d5a3c-1b2e-4c7d-9a0f-3e5b7c9d1f2a", "sanitizer"],
)  # fmt: skip
def test_short_values_numbers_paths_and_our_own_words_stay(value):
    masking.learn({"SETTING": value})
    assert masking.text(value) == value


def test_what_is_left_of_a_value_that_was_cut_or_taken_apart():
    masking.learn({"HUB": TOKEN, "PHRASE": "correct horse battery staple", "DB": "mysql://ci:tr0ub4dor@db/x"})
    assert masking.text(f"'{TOKEN[:12]}...{TOKEN[-13:]}'") == "'$HUB...$HUB'"
    assert masking.text(f"+ {TOKEN[-11:]}") == "+ $HUB"
    assert masking.text("'correct hors...ttery staple'") == "'$PHRASE...$PHRASE'"
    assert masking.text("a correct horse") == "a correct horse"
    assert masking.text("password='tr0ub4dor'") == "password='$DB'"


def test_a_word_that_the_project_spells_out_is_no_secret_but_a_token_is(tmp_path):
    (source := tmp_path / "test_it.py").write_text(f"torch.bfloat16, {TOKEN!r}")
    masking.learn({"DTYPE": "bfloat16", "HUB": TOKEN})
    masking.declare_public([source])
    assert masking.text(f"bfloat16 {TOKEN}") == "bfloat16 hf_$HUB"


def test_a_short_value_is_masked_if_its_name_says_what_it_is():
    masking.learn({"DB_PASSWORD": "hunt3r", "TOKENIZERS_PARALLELISM": "maybe"})
    assert masking.text("hunt3r maybe") == "$DB_PASSWORD maybe"


def test_an_argument_is_named_after_its_option():
    arguments = ["--hub", TOKEN, "--db-password=hunter2", "--tb=short", "--deselect", "a.py::test[x9Y8z7W6v5U4]"]
    masking.learn_arguments(arguments)
    assert masking.text(shlex.join(arguments)) == shlex.join(arguments).replace(TOKEN, "$HUB").replace(
        "hunter2", "$DB_PASSWORD"
    )


@given(strategies.text(), strategies.text())
def test_json_stays_json_and_only_the_value_changes(before, after):
    masking.learn({"HUB": TOKEN})
    data = json.dumps([before, f"{before} {TOKEN} {after}", 1.5, None], ensure_ascii=False).encode()
    assert json.loads(masking.in_json(data)) == [before, f"{before} $HUB {after}", 1.5, None]
