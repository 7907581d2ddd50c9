"""Each way of saving time gives a plain pass's scores, and does save work."""

import random
from array import array

import pytest
import torch
import transformers
from torch.nn import functional

import belcb
from belcb.evaluation.backends.local import kernels
from belcb.evaluation.backends.local.layers import LastBlock
from belcb.evaluation.backends.local.packing import Pack, pack_spans
from belcb.evaluation.backends.local.prefix_cache import PrefixRunner
from belcb.evaluation.backends.local.scorer import Limits
from support import plain_passes, tiny_models
from support.plain_passes import gap

needs_onednn = pytest.mark.skipif(
    not (torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()),
    reason="This build of torch has no second kernel.",
)
RELATIVE = {
    "relative_attention": True,
    "pos_att_type": ["p2c", "c2p"],
    "position_biased_input": False,
}
FAMILIES = {
    "llama": (tiny_models.causal, plain_passes.causal),
    "gpt2": (lambda folder: tiny_models.causal(folder, "gpt2"), plain_passes.causal),
    "window": (lambda f: tiny_models.causal(f, "mistral", sliding_window=48), plain_passes.causal),
    "seq2seq": (tiny_models.seq2seq, plain_passes.seq2seq),
    "encoder": (tiny_models.classifier, plain_passes.encoder),
}


@pytest.fixture
def products(monkeypatch):
    """Sets how much quicker oneDNN seems, and returns the list of its products."""
    made, product = [], kernels._product

    def with_gain(gain):
        monkeypatch.setattr(kernels, "_gain", lambda: gain)
        monkeypatch.setattr(kernels, "SMALLEST_PRODUCT", 1)
        monkeypatch.setattr(kernels, "_product", lambda *a: made.append(1) or product(*a))
        kernels.quicker_kernels.cache_clear()
        return made

    yield with_gain
    kernels.quicker_kernels.cache_clear()


@needs_onednn
@pytest.mark.parametrize("gain", [1.0, 2.0])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_timing_chooses_the_kernel_and_no_score_moves(
    family, gain, products, tmp_path, dataset, scored
):
    make, plain = FAMILIES[family]
    model, made = make(tmp_path / "model"), products(gain)
    assert gap(scored(model), plain(model, dataset.test)) < 1e-4
    assert bool(made) == (gain > 1)


@needs_onednn
def test_attention_of_any_shape_is_torchs(products):
    products(2)
    rng = random.Random(0)
    torch.manual_seed(0)
    for _ in range(60):
        rows, key_heads, group, length, keys, width = (rng.randint(1, 5) for _ in range(6))
        heads = key_heads * group
        query = torch.randn(rows, length, heads, width).transpose(1, 2)
        key, value = (torch.randn(rows, keys, key_heads, n).transpose(1, 2) for n in (width, 3))
        seen = (torch.rand(rows, 1, length, keys) < 0.5).index_fill(-1, torch.tensor(0), True)
        mask = rng.choice([None, seen, torch.randn(1, heads, length, keys)])
        settings = {"scale": rng.choice([None, 1.0]), "enable_gqa": True}
        usual = functional.scaled_dot_product_attention(query, key, value, mask, **settings)
        assert kernels.attention(query, key, value, mask, **settings).allclose(usual, atol=1e-5)


def test_packs_hold_each_sequence_once_and_shared_tokens_once():
    rng = random.Random(0)
    for _ in range(200):
        count, limits = rng.randint(1, 20), Limits(rng.randint(1, 30), rng.choice([None, 1, 4]))
        tails = sorted(array("i", rng.choices([4, 5], k=rng.randint(1, 8))) for _ in range(count))
        groups = [tails[span] for span in pack_spans(tails, limits)]
        assert [tail for group in groups for tail in group] == tails
        for group in groups:
            pack = Pack(group, cached=3)
            assert [array("i", (pack.tokens[c] for c in path)) for path in pack.paths] == group
            beginnings = {tuple(tail[: n + 1]) for tail in group for n in range(len(tail))}
            assert len(pack.tokens) == len(beginnings)
            assert len(group) == 1 or len(pack.tokens) <= limits.tokens
            assert len(group) <= (limits.items or count)


@pytest.mark.parametrize("ignores_positions", [False, True])
def test_only_a_model_that_follows_a_pack_is_run_in_packs(
    ignores_positions, llama, dataset, monkeypatch
):
    model = transformers.AutoModelForCausalLM.from_pretrained(llama)
    loaded, branched = (model, transformers.AutoTokenizer.from_pretrained(llama)), []
    if ignores_positions:
        model.register_forward_pre_hook(
            lambda _, args, named: (args, named | {"position_ids": None}), with_kwargs=True
        )
    branches = PrefixRunner._run_branches
    monkeypatch.setattr(
        PrefixRunner, "_run_branches", lambda *a: branched.append(1) or branches(*a)
    )
    assert gap(belcb.evaluate(loaded, dataset), plain_passes.causal(loaded, dataset.test)) < 0.002
    assert bool(branched) == ignores_positions


@torch.inference_mode()
def test_the_last_block_computes_keys_and_values_for_all_and_the_rest_for_few(llama):
    model, tokens = (
        transformers.AutoModelForCausalLM.from_pretrained(llama),
        torch.arange(5, 9)[None],
    )
    block = LastBlock(model)

    def last_logits():
        with block.reading(tokens.shape, ([0], [-1])):
            return model(tokens).logits[0, -1]

    block.try_layers(last_logits)
    names = {name[15:] for name, layer in model.named_modules() if layer in block.layers}
    assert names == {
        "self_attn.q_proj",
        "self_attn.o_proj",
        "mlp.gate_proj",
        "mlp.up_proj",
        "mlp.down_proj",
    }
    assert last_logits().allclose(model(tokens).logits[0, -1], atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("deberta-v2", RELATIVE | {"position_buckets": 256, "share_att_key": True}),
        ("deberta-v2", RELATIVE | {"position_buckets": 160, "max_relative_positions": 512}),
        ("deberta-v2", RELATIVE | {"position_buckets": 160, "max_relative_positions": 100}),
        ("deberta-v2", RELATIVE | {"position_buckets": 16}),
        ("deberta-v2", RELATIVE | {"position_buckets": -1, "conv_kernel_size": 3}),
        ("deberta", RELATIVE),
        ("modernbert", {"classifier_pooling": "mean", "cls_token_id": 0, "sep_token_id": 2}),
        ("albert", {"embedding_size": 16}),
    ],
)
def test_an_encoder_skips_only_what_it_does_not_use(kind, settings, tmp_path, dataset, scored):
    model = tiny_models.classifier(tmp_path / "model", kind=kind, pooler_hidden_size=32, **settings)
    assert gap(scored(model), plain_passes.encoder(model, dataset.test)) < 1e-4


def test_a_text_as_long_as_the_table_of_distances(tmp_path, dataset, scored):
    """One layer projects both, and here they have one shape."""
    tokenizer = tiny_models.byte_tokenizer("<s> $A </s>")
    lengths = {len(tokenizer.encode(row["premise"], row["hypothesis"])) for row in dataset.test}
    half = min(length for length in lengths if length % 2 == 0) // 2
    settings = RELATIVE | {
        "position_buckets": half,
        "share_att_key": True,
        "pooler_hidden_size": 32,
    }
    model = tiny_models.classifier(tmp_path / "model", kind="deberta-v2", **settings)
    assert gap(scored(model, batch_size=1), plain_passes.encoder(model, dataset.test)) < 1e-5
