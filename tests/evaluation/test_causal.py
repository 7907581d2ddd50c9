import json
import random
import re
from array import array
from dataclasses import replace

import pytest
import torch
from transformers import (
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoTokenizer,
    LlamaForCausalLM,
)

from belcb.base.errors import UserError
from belcb.evaluation import prompt
from belcb.evaluation.backends.local import prefix_cache
from belcb.evaluation.backends.local.likelihood import ChoiceEncoder
from belcb.evaluation.backends.local.prefix_cache import Encoded, PrefixRunner
from belcb.evaluation.backends.local.scorer import CPU_BATCH_TOKENS, Limits
from belcb.evaluation.options import Options
from belcb.evaluation.prompt import render
from belcb.evaluation.task import Task
from support import plain_passes, tiny_models
from support.data import synthetic_dataset
from support.plain_passes import gap
from support.tiny_models import CHAT, byte_tokenizer, piece_tokenizer

LONG_ROPE = {
    "rope_type": "longrope",
    "rope_theta": 10000.0,
    "short_factor": [1.0] * 4,
    "long_factor": [4.0] * 4,
}
# Each architecture's settings, and whether its cache can be shared.
ARCHITECTURES = {
    "llama": ({}, True),
    "qwen2": ({}, True),
    "mistral": ({"sliding_window": 48}, True),
    "mixtral": ({"num_local_experts": 4}, True),
    "gemma2": ({"sliding_window": 48, "head_dim": 8}, True),
    "phi3": ({}, True),
    "gpt2": ({}, True),
    "mamba": ({"state_size": 4}, False),
}


@pytest.fixture
def passes(monkeypatch):
    """The shape of the tokens in each forward pass."""
    shapes, forward = [], PrefixRunner._forward

    def record(runner, tails, *arguments, **settings):
        shapes.append((len(tails), max(map(len, tails))))
        return forward(runner, tails, *arguments, **settings)

    monkeypatch.setattr(PrefixRunner, "_forward", record)
    return shapes


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_scores_match_a_plain_pass(kind, tmp_path, dataset, scored, passes):
    settings, shares = ARCHITECTURES[kind]
    model = tiny_models.causal(tmp_path / "model", kind, **settings)
    result, rows = scored(model, limit=6), dataset.test[:6]
    assert gap(result, plain_passes.causal(model, rows)) < 0.002
    whole = sum(len(byte_tokenizer().encode(render(row))) for row in rows)
    assert (sum(count * width for count, width in passes) < 0.8 * whole) == shares


@pytest.mark.parametrize("kind", ["llama", "gemma2", "mamba"])
@pytest.mark.parametrize("prompt_name", ["plain", "en"])
def test_label_words_match_a_plain_pass(kind, prompt_name, tmp_path, dataset, scored, passes):
    model = tiny_models.causal(tmp_path / "model", kind, **ARCHITECTURES[kind][0])
    options = {"method": "label-words", "prompt": prompt_name, "limit": 2 if kind == "mamba" else 6}
    task = Task(dataset, Options(**options))
    assert gap(scored(model, **options), plain_passes.causal(model, task)) < 0.002
    assert len(byte_tokenizer().encode("Contradiction")) > 10
    assert sum(count for count, _ in passes) <= 5 * len(task.rows) + 16  # Some are short trials.


@pytest.mark.parametrize("kind", ["mistral3", "qwen2_vl", "qwen3_vl", "llava", "gemma3"])
def test_a_multimodal_model_is_scored_on_text(kind, tmp_path, dataset, scored):
    folder = tiny_models.multimodal(tmp_path / "model", kind)
    model = AutoModelForImageTextToText.from_pretrained(folder), byte_tokenizer(chat=CHAT)
    if kind.startswith("qwen"):  # transformers gives it Qwen's way of splitting words.
        model = model[0], AutoTokenizer.from_pretrained(folder)
    assert gap(scored(folder, limit=6), plain_passes.causal(model, dataset.test[:6])) < 0.002


def test_a_model_that_sees_ahead_is_refused(tmp_path, scored):
    settings = {"head_dim": 8, "use_bidirectional_attention": True}
    with pytest.raises(UserError, match="in both directions"):
        scored(tiny_models.causal(tmp_path / "model", "gemma3_text", **settings))


@pytest.mark.parametrize("margin", [-20, 0])
def test_positions_that_depend_on_a_texts_length(margin, tmp_path, dataset, scored):
    """Phi-3 encodes every position anew once a text passes its original length."""
    encoder = ChoiceEncoder(byte_tokenizer(chat=CHAT), chat=True)
    lengths = sorted(len(encoder.encode(render(row)).context) for row in dataset.test)
    assert lengths[0] < lengths[-1]
    limit = {"original_max_position_embeddings": lengths[0] + margin}
    model = tiny_models.causal(
        tmp_path / "model", "phi3", rope_parameters=LONG_ROPE | limit, **limit
    )
    assert gap(scored(model), plain_passes.causal(model, dataset.test)) < 0.002


@pytest.mark.parametrize(
    "options",
    [{"batch_size": 1}, {"batch_tokens": 1}, {"batch_tokens": 10**5}, {"shots": 2}],
    ids=str,
)
def test_batches_and_examples_keep_the_plain_scores(options, llama, dataset, scored):
    task = Task(dataset, Options(**options))
    assert gap(scored(llama, **options), plain_passes.causal(llama, task)) < 0.002


@pytest.mark.parametrize("attention", ["sdpa", "eager"], ids=["in packs", "by branches"])
def test_any_tree_of_sequences_scores_as_they_do_alone(attention, llama, monkeypatch):
    monkeypatch.setattr(prefix_cache, "WORTH_A_PASS", 8)
    model = AutoModelForCausalLM.from_pretrained(llama, attn_implementation=attention)
    rng = random.Random(0)
    for _ in range(15):
        sequences = [rng.choices(range(4, 7), k=12)]
        for _ in range(rng.randrange(12)):
            stem = rng.choice(sequences)
            stem = stem[: rng.randint(1, len(stem))]
            sequences.append(stem + rng.choices(range(4, 7), k=rng.choice([0, 1, 9])))
        items, done = [], []
        for tokens in sequences:
            choices = [tuple(rng.choices(range(4, 7), k=rng.choice([1, 1, 2, 5]))) for _ in "ABC"]
            items.append(Encoded(array("i", tokens), tuple(choices)))
        with torch.inference_mode():
            limits = Limits(rng.choice([12, 30, 60]), rng.choice([None, 3]))
            PrefixRunner(model, limits).run(dict(enumerate(items)), done.append)
            found = sorted(pair for batch in done for pair in batch.items())
            for (context, choices), (_, scores) in zip(items, found, strict=True):
                alone = [plain_passes.continuation(model, context, c) for c in choices]
                assert scores == pytest.approx(alone, abs=1e-4)


def test_a_second_run_sees_the_edited_premise_and_prompt(llama, dataset, scored, monkeypatch):
    first = scored(llama, limit=6)
    row = dataset.test[0]
    row = row | {"questions": row["questions"].replace("Пазней", "Раней")}
    edited = replace(dataset, splits={"test": [row, *dataset.test[1:]]})
    template = prompt.load_template
    monkeypatch.setattr(prompt, "load_template", lambda name: f"Увага! {template(name)}")
    second = scored(llama, edited, limit=6)
    assert gap(second, plain_passes.causal(llama, edited.test[:6])) < 0.002
    assert gap(second, [p.logprobs for p in first.predictions]) > 0.002
    assert second.prompt_version != first.prompt_version
    assert second.dataset.fingerprint != first.dataset.fingerprint


@pytest.mark.parametrize("chat", [True, False])
def test_the_input_has_one_bos(chat):
    tokens = ChoiceEncoder(byte_tokenizer(chat=CHAT), chat=chat).encode("Тэкст").context
    assert (tokens[0], tokens.count(0)) == (0, 1)


def test_plain_text_does_not_end_before_the_answer():
    assert 2 not in ChoiceEncoder(byte_tokenizer("<s> $A </s>"), chat=False).encode("Тэкст").context


@pytest.mark.parametrize(
    ("template", "ending", "space"),
    [
        (CHAT, "assistant\n", ""),
        (None, "Адказ:", " "),
        (
            "{% for m in messages %}{{ '[INST] ' + m.content + '[/INST]' if m.role == 'user' "
            "else ' ' + m.content }}{% endfor %}",
            "[/INST]",
            " ",
        ),
    ],
)
def test_a_letter_is_spelled_as_the_model_would_write_it(template, ending, space):
    tokenizer = byte_tokenizer(chat=template)
    encoded = ChoiceEncoder(tokenizer, chat=bool(template)).encode("Адказ:")
    assert tokenizer.decode(list(encoded.context)).endswith(ending)
    assert [tokenizer.decode(letter) for letter in encoded.choices] == [space + x for x in "ABC"]


@pytest.mark.parametrize("chat", [True, False])
def test_a_control_token_in_an_item_stays_text(chat):
    tokenizer = byte_tokenizer(chat=CHAT)
    tokens = ChoiceEncoder(tokenizer, chat=chat).encode("Канец </s> тэксту").context
    assert tokens.count(tokenizer.eos_token_id) == chat
    assert "Канец </s> тэксту" in tokenizer.decode(list(tokens))


def test_letters_of_several_tokens_are_scored_in_full(tmp_path, dataset, scored):
    tokenizer = piece_tokenizer()
    letters = ChoiceEncoder(tokenizer, chat=False).encode("Адказ:").choices
    assert [len(letter) for letter in letters] == [2, 2, 1]
    model = tiny_models.causal(tmp_path / "model", tokenizer=tokenizer)
    result = scored(model)
    assert gap(result, plain_passes.causal(model, dataset.test, chat=False, space=" ")) < 0.002
    assert result.run["ties"] == 0


def test_a_tokenizer_without_the_letters_is_refused(tmp_path, scored):
    model = tiny_models.causal(tmp_path / "model", tokenizer=piece_tokenizer(without="AB"))
    with pytest.raises(UserError, match="cannot tell A, B, C apart"):
        scored(model)


def test_the_result_says_whether_a_template_was_used(llama, tmp_path, dataset, scored):
    base = tiny_models.causal(tmp_path / "base", tokenizer=byte_tokenizer())
    results = [scored(llama), scored(llama, chat_template=False), scored(base)]
    assert [result.spec.model.conditions for result in results] == [
        [],
        ["plain text"],
        ["plain text"],
    ]
    assert gap(results[1], plain_passes.causal(llama, dataset.test, chat=False, space=" ")) < 0.002
    with pytest.raises(UserError, match="has no chat template"):
        scored(base, chat_template=True)


@pytest.mark.parametrize("file", ["chat_template.json", "processor_config.json"])
@pytest.mark.parametrize(
    "content",
    [
        "m.content",
        "m.content[0].text",
        "m.content | selectattr('type', 'equalto', 'text') | map(attribute='text') | join",
    ],
)
def test_a_template_kept_with_the_processor_is_used(file, content, llama, tmp_path, scored):
    """Like LLaVA's, it writes no start token, and it may read a message as a list of parts."""
    folder = tmp_path / "model"
    tiny_models.causal(folder, tokenizer=byte_tokenizer())
    template = CHAT.replace("{{ bos_token }}", "").replace("m.content", content)
    (folder / file).write_text(json.dumps({"chat_template": template}))
    assert scored(folder, limit=3).predictions == scored(llama, limit=3).predictions


@pytest.mark.parametrize("template", ["{{ raise_exception('No.') }}", "Nothing.", "{% if %}"])
def test_a_template_that_cannot_ask_is_refused(template, tmp_path, scored):
    model = tiny_models.causal(tmp_path / "model", tokenizer=byte_tokenizer(chat=template))
    with pytest.raises(UserError, match=r"chat template.*--no-chat-template"):
        scored(model)
    assert scored(model, chat_template=False, limit=1).spec.model.conditions == ["plain text"]


def test_a_template_that_reads_the_clock_gets_one_date():
    tokenizer = byte_tokenizer(chat="{{ strftime_now('%Y-%m-%d %H:%M') }}" + CHAT)
    encoded = ChoiceEncoder(tokenizer, chat=True).encode("Адказ:")
    assert tokenizer.decode(list(encoded.context)).startswith("2024-07-26 00:00<s>")


def test_thinking_is_turned_off_where_the_template_allows():
    thinking = "<think>{% if enable_thinking is false %}</think>{% endif %}"
    tokenizer = byte_tokenizer(chat=CHAT + thinking)
    encoded = ChoiceEncoder(tokenizer, chat=True).encode("Адказ:")
    assert tokenizer.decode(list(encoded.context)).endswith("<think></think>")


@pytest.mark.parametrize(("lift", "warned"), [(-10, True), (10, False)])
def test_letters_with_almost_no_probability_get_a_warning(lift, warned, llama, scored, monkeypatch):
    forward, letters = LlamaForCausalLM.forward, byte_tokenizer().convert_tokens_to_ids([*"ABC"])

    def lifted(model, **inputs):
        output = forward(model, **inputs)
        output.logits[..., letters] += lift
        return output

    monkeypatch.setattr(LlamaForCausalLM, "forward", lifted)
    run = scored(llama).run
    assert (run["letter_probability"] < 0.01) == warned
    assert any("three letters hold only" in warning for warning in run["warnings"]) == warned


def test_an_overlong_item_is_refused_by_name(tmp_path, dataset, scored, workspace):
    model = tiny_models.causal(tmp_path / "model", max_position_embeddings=20)
    with pytest.raises(UserError, match=rf"Item {dataset.test[0]['id']} takes \d+ .* at most 20"):
        scored(model)
    assert not list(workspace.results.iterdir())
    assert len(scored(model, max_length=1000).predictions) == 12


def test_overlong_items_are_counted_and_the_remedy_works(tmp_path, dataset, scored):
    encoder = ChoiceEncoder(byte_tokenizer(chat=CHAT), chat=True)
    lengths = [len(encoder.encode(render(row)).context) for row in dataset.test]
    longer = sum(length > lengths[0] for length in lengths)
    model = tiny_models.causal(tmp_path / "model", "gpt2", max_position_embeddings=lengths[0])
    with pytest.raises(UserError, match=f"^{longer} of 12 items are too long") as caught:
        scored(model)
    assert "shots" not in str(caught.value)
    assert scored(model, limit=re.search(r"--limit (\d+)", str(caught.value))[1]).predictions


def test_the_default_batch_is_small_and_nothing_probes(llama, scored, passes):
    scored(llama, synthetic_dataset(40))
    assert max(count * width for count, width in passes) <= CPU_BATCH_TOKENS
    assert sum(count for count, _ in passes) < 2 * 120


@pytest.mark.parametrize("kind", ["llama", "mistral"], ids=["in packs", "by branches"])
def test_batch_size_counts_items(kind, tmp_path, scored, monkeypatch):
    sizes, record = [], PrefixRunner._record

    def counted(runner, queries, logprobs):
        sizes.append(len(queries))
        record(runner, queries, logprobs)

    monkeypatch.setattr(PrefixRunner, "_record", counted)
    scored(tiny_models.causal(tmp_path / "model", kind, **ARCHITECTURES[kind][0]), batch_size=2)
    assert (max(sizes), sum(sizes)) == (2, 12)


def test_batches_hold_each_item_once_within_the_budget():
    rng = random.Random(0)
    for _ in range(200):
        lengths = rng.choices(range(1, 90), k=rng.randrange(30))
        rows = rng.choice([None, 1, 3])
        made = list(Limits(64, rows).batches(lengths, int))
        assert sorted(n for batch in made for n in batch) == sorted(lengths)
        assert all(len(batch) == 1 or len(batch) * max(batch) <= 64 for batch in made)
        assert all(len(batch) <= (rows or 64) for batch in made)
