"""Precision and devices, for models of real shapes on stand-in cards, and freeing their memory."""

import gc
import weakref
from types import SimpleNamespace

import pytest
import torch
import transformers

from belcb.evaluation.backends.local import placement, scorer
from belcb.evaluation.backends.local.checkpoints import Checkpoint
from belcb.evaluation.backends.local.placement import Weights, place
from belcb.evaluation.options import Options
from belcb.evaluation.plan import make_plan
from belcb.evaluation.runner import run_all
from belcb.evaluation.task import Task
from support import plain_passes, tiny_models
from support.plain_passes import gap

# What CUDA reports as free on each card, and whether the card has bfloat16.
A100, RTX_4090, T4 = (84.5e9, True), (24.9e9, True), (15.7e9, False)
SIZES = (
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "vocab_size",
)
LLAMA_8B, LLAMA_70B = ("llama", 4096, 14336, 32, 32, 128256), ("llama", 8192, 28672, 80, 64, 128256)
QWEN_72B, MIXTRAL = ("qwen2", 8192, 29568, 80, 64, 152064), ("mixtral", 4096, 14336, 32, 32, 32000)
LLAMA_5B = "llama", 4096, 14336, 18, 32, 128256


@pytest.fixture
def placed(monkeypatch):
    def placed(shape, card, cards=1, reserved=0, **options):
        free, has_bfloat16 = card
        stand_ins = {
            "is_available": lambda: True,
            "device_count": lambda: cards,
            "mem_get_info": lambda _: (free - reserved, free),
            "memory_reserved": lambda _: reserved,
            "memory_allocated": lambda _: 0,
            "is_bf16_supported": lambda including_emulation: has_bfloat16 or including_emulation,
        }
        sizes = dict(zip(SIZES, shape[1:], strict=True))
        config = transformers.AutoConfig.for_model(shape[0], num_key_value_heads=8, **sizes)
        weights = Weights(Checkpoint("model", config=config), transformers.AutoModelForCausalLM)
        with monkeypatch.context() as patch:
            for name, stand_in in stand_ins.items():
                patch.setattr(torch.cuda, name, stand_in)
            patch.setattr(
                placement.psutil, "virtual_memory", lambda: SimpleNamespace(available=5e11)
            )
            found = place(weights, Options(**options), torch.device("cuda"))
            return SimpleNamespace(how=(found.precision, found.devices), **vars(found))

    return placed


@pytest.mark.parametrize(
    ("shape", "card", "cards", "how"),
    [
        (LLAMA_8B, A100, 2, ("float32", "cuda")),
        (LLAMA_8B, RTX_4090, 1, ("bfloat16", "cuda")),
        (LLAMA_5B, T4, 1, ("float16", "cuda")),
        (LLAMA_8B, T4, 2, ("float16", "2 GPUs")),
        (LLAMA_8B, T4, 1, ("quantised, float16", "cuda")),
        (QWEN_72B, A100, 2, ("bfloat16", "2 GPUs")),
        (LLAMA_70B, A100, 1, ("quantised, bfloat16", "cuda")),
        (LLAMA_70B, RTX_4090, 2, ("quantised, bfloat16", "2 GPUs")),
    ],
)
def test_each_model_gets_the_best_placement_that_fits(shape, card, cards, how, placed):
    found = placed(shape, card, cards)
    assert (found.how, found.problem) == (how, "")


def test_four_bits_leave_mixtrals_experts_whole(placed):
    found = placed(MIXTRAL, A100, load_in_4bit=True)
    assert found.bytes_needed == pytest.approx(91.5e9, rel=0.005)
    assert "too large" in found.problem


@pytest.mark.parametrize("more", [{}, {"device_map": "auto", "dtype": "bfloat16"}])
def test_four_bits_count_the_gpus_alone(more, placed):
    problem = placed(LLAMA_70B, RTX_4090, load_in_4bit=True, **more).problem
    assert problem.endswith("score it as openai:NAME.")


def test_a_chosen_precision_is_never_lowered(placed):
    assert "It fits with --dtype auto." in placed(LLAMA_70B, A100, dtype="bfloat16").problem
    assert not placed(LLAMA_70B, A100, dtype="bfloat16", device_map="auto").problem


def test_memory_that_torch_only_holds_counts_as_room(placed):
    assert placed(LLAMA_8B, A100, reserved=70e9).dtype == "float32"


@pytest.mark.parametrize("fails", [False, True])
def test_no_weight_is_alive_when_the_memory_is_freed(fails, llama, dataset, monkeypatch):
    loaded, alive, load = [], [], scorer.load_weights

    def watched(*arguments):
        model = load(*arguments)
        model.__dict__["cycle"] = model  # As accelerate's hooks make
        loaded.extend(map(weakref.ref, model.parameters()))
        if fails:
            model.model.norm.register_forward_hook(lambda *_: 1 / 0)
        return model

    monkeypatch.setattr(scorer, "load_weights", watched)
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: alive.append([w() for w in loaded]))
    gc.disable()
    try:
        [outcome] = run_all([llama], [Task(dataset, Options(device_map="auto"))], None)
    finally:
        gc.enable()
    assert outcome.state == ("skipped" if fails else "scored")
    assert loaded
    assert alive == [[None] * len(loaded)]


def test_four_bits_take_what_was_planned_and_a_quantised_copy_is_scored(
    tmp_path, dataset, workspace, scored
):
    whole = tiny_models.causal(tmp_path / "whole", hidden_size=128, intermediate_size=512)
    bits = transformers.BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
    model = transformers.AutoModelForCausalLM.from_pretrained(whole, quantization_config=bits)
    tokenizer = transformers.AutoTokenizer.from_pretrained(whole)
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "copy")
    size = (tmp_path / "copy/model.safetensors").stat().st_size
    plain = plain_passes.causal((model, tokenizer), dataset.test[:3])
    for name in (whole, str(tmp_path / "copy")):
        [plan] = make_plan([name], [Task(dataset, Options(load_in_4bit=True))], workspace).models
        assert plan.needs.memory_bytes == pytest.approx(size, rel=0.02)
        result = scored(name, load_in_4bit=True, limit=3)
        assert result.spec.model.conditions == ["quantised"]
        assert gap(result, plain) < 0.1


@pytest.mark.parametrize("four_bits", [False, True])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_layers_that_stay_whole_are_counted_whole(dtype, four_bits, tmp_path):
    checkpoint = Checkpoint.open(tiny_models.seq2seq(tmp_path / "model"))
    auto_class, cpu = transformers.AutoModelForSeq2SeqLM, torch.device("cpu")
    found = place(
        Weights(checkpoint, auto_class), Options(dtype=dtype, load_in_4bit=four_bits), cpu
    )
    footprint = scorer.load_weights(checkpoint, auto_class, found).get_memory_footprint()
    assert found.bytes_needed == pytest.approx(footprint, rel=0.05)


def test_a_quantised_repository_names_the_package_that_it_lacks(llama):
    checkpoint = Checkpoint.open(llama)
    checkpoint.config.quantization_config = {"quant_method": "hqq", "quant_config": {}}
    weights = Weights(checkpoint, transformers.AutoModelForCausalLM)
    assert "HQQ" in place(weights, Options(), torch.device("cpu")).problem


@pytest.mark.parametrize(
    ("make", "auto", "head"),
    [
        (tiny_models.causal, "CausalLM", lambda model: model.lm_head),
        (tiny_models.seq2seq, "Seq2SeqLM", lambda model: model.lm_head),
        (tiny_models.classifier, "SequenceClassification", lambda model: model.classifier.out_proj),
    ],
    ids=["causal", "seq2seq", "head"],
)
def test_logits_that_bfloat16_would_round_together_do_not_tie(make, auto, head, tmp_path, scored):
    folder = make(tmp_path / "model")
    model = getattr(transformers, f"AutoModelFor{auto}").from_pretrained(folder).bfloat16()
    letters = tiny_models.byte_tokenizer().convert_tokens_to_ids([*"ABC"])
    weight = head(model).weight.data
    rows = [0, 1, 2] if len(weight) == 3 else letters
    weight[rows] = 40 * weight[rows[0]]
    weight[rows, 0] = torch.tensor([0, 0.001, 0.002]).to(weight)
    model.save_pretrained(folder)
    assert scored(folder, dtype="bfloat16").run["ties"] == 0
