import random

import pytest

from belcb.report.privacy import without_paths


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("/home/alena/my models/tuned/", "tuned"),
        ("~/models/tuned", "tuned"),
        ("../alena/tuned", "tuned"),
        (r"C:\Users\Алена К\tuned", "tuned"),
        (r"\\server\alena\models\tuned", "tuned"),
        ("In ~alena/tuned", "In tuned"),
        ("openai:/srv/alena/llama.gguf", "openai:llama.gguf"),
        ("Read '/home/alena/a.txt', then (/home/alena/b.txt).", "Read 'a.txt', then (b.txt)."),
    ],
)
def test_a_path_is_cut_to_its_last_part(text, kept):
    assert without_paths({"key": [text, 1, None]}) == {"key": [kept, 1, None]}


@pytest.mark.parametrize(
    "text",
    [
        "Qwen/Qwen2.5-0.5B-Instruct@refs/pr/1",
        "openai:ft:gpt-4o:org::id",
        "https://example.org/a/b",
        "model (7B /q4)",
        "model \\q4 ./v2, (8B ../x)",
        "A / B, and/or 1/3",
        "2026-12-01T10:00:00+00:00",
    ],
)
def test_what_is_no_path_stays(text):
    assert without_paths(text) == text


def test_a_stored_result_passes_the_check_that_nothing_is_left_to_cut():
    rng = random.Random(0)
    pieces = ["/", "\\", "~", ".", "..", "C:", "a", "ў", " ", "'", "openai:", "(", "-"]
    for _ in range(3000):
        value = ["".join(rng.choices(pieces, k=rng.randrange(1, 8))) for _ in range(2)]
        once = without_paths(value)
        assert without_paths(once) == once, value
