"""PEFT adapters, against peft's own forward pass."""

import json
import shutil

import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import belcb
from belcb.base.errors import UserError
from belcb.evaluation.finetuning.finetune import Training, finetune
from support import plain_passes, tiny_models
from support.plain_passes import gap

# Random, since a new LoRA adapter changes nothing.
LORA = {"r": 4, "lora_alpha": 16, "init_lora_weights": False}
KINDS = {
    "lora": lambda task: peft.LoraConfig(task_type=task, target_modules="all-linear", **LORA),
    "head": lambda task: peft.LoraConfig(target_modules=["v_proj", "lm_head"], **LORA),
    "prompt": lambda task: peft.PromptTuningConfig(task_type=task, num_virtual_tokens=4),
    "prefix": lambda task: peft.PrefixTuningConfig(task_type=task, num_virtual_tokens=4),
}


def adapt(base, folder, kind="lora", task="CAUSAL_LM", auto="CausalLM", added=(), **settings):
    """Save an adapter alone in the folder, and return the model under it with its tokenizer."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    model = getattr(transformers, f"AutoModelFor{auto}").from_pretrained(base, **settings)
    torch.manual_seed(0)
    if tokenizer.add_tokens(list(added)):
        model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
        tokenizer.save_pretrained(folder)
    model = peft.get_peft_model(model, KINDS[kind](task))
    model.save_pretrained(folder)
    return model, tokenizer


def name_base(folder, base):
    path = folder / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"base_model_name_or_path": base}))


@pytest.mark.parametrize("kind", KINDS)
def test_an_adapter_alone_or_loaded_is_applied(kind, llama, tmp_path, dataset, scored):
    tuned = adapt(llama, tmp_path / "tuned", kind)
    plain = plain_passes.causal(tuned, dataset.test[:3])
    saved, loaded = scored(tmp_path / "tuned", limit=3), belcb.evaluate(tuned, dataset, limit=3)
    assert max(gap(saved, plain), gap(loaded, plain)) < 0.002 < gap(scored(llama, limit=3), plain)
    assert saved.spec.model.conditions == ["adapter tuned"]
    assert loaded.spec.model.conditions == ["adapter default", "in memory"]
    assert saved.run["adapter"]["base"] == llama.rpartition("/")[2]


def test_an_adapter_beside_its_base_is_applied_once(llama, tmp_path, dataset, scored):
    base = shutil.copytree(llama, tmp_path / "base")
    tuned = adapt(base, base)
    result = scored(base.rename(tmp_path / "both"), limit=3)
    assert gap(result, plain_passes.causal(tuned, dataset.test[:3])) < 0.002
    assert result.spec.model.conditions == ["adapter both"]


def test_an_adapter_and_its_base_from_the_hubs_cache(llama, tmp_path, dataset, scored, monkeypatch):
    tuned = adapt(llama, tmp_path / "tuned")
    name_base(tmp_path / "tuned", "org/base")
    for name, files, commit in (("base", llama, "b" * 40), ("tuned", tmp_path / "tuned", "a" * 40)):
        repo = tmp_path / f"cache/models--org--{name}"
        shutil.copytree(files, repo / "snapshots" / commit)
        (repo / "refs").mkdir()
        (repo / "refs/main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    result = scored("org/tuned", limit=3)
    assert gap(result, plain_passes.causal(tuned, dataset.test[:3])) < 0.002
    assert result.run["revision"] == "a" * 40
    assert result.run["adapter"] == {
        "name": "org/tuned",
        "base": "org/base",
        "base_revision": "b" * 40,
    }


def test_an_adapter_brings_its_added_tokens(llama, tmp_path, dataset, scored):
    tuned = adapt(llama, tmp_path / "tuned", added=["Варыянты адказу"])
    plain = plain_passes.causal(tuned, dataset.test[:3])
    assert gap(scored(tmp_path / "tuned", limit=3), plain) < 0.002


@pytest.mark.parametrize("added", [[], ["Варыянты адказу"]], ids=["same tokens", "added token"])
@pytest.mark.parametrize(
    "more",
    [{"trainable_token_indices": [5, 479]}, {"modules_to_save": ["embed_tokens", "lm_head"]}],
    ids=["some tokens", "whole tables"],
)
def test_an_adapter_that_trains_tied_embeddings(more, added, tmp_path, dataset, scored):
    base, folder = tiny_models.causal(tmp_path / "base", tie_word_embeddings=True), tmp_path / "a"
    model = transformers.AutoModelForCausalLM.from_pretrained(base)
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    tokenizer.add_tokens(added)
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    model = peft.get_peft_model(model, peft.LoraConfig(task_type="CAUSAL_LM", **LORA, **more))
    for weights in (weights for weights in model.parameters() if weights.requires_grad):
        weights.data += torch.randn_like(weights) / 10
    model.save_pretrained(folder, save_embedding_layers=True)
    tokenizer.save_pretrained(folder)
    plain = plain_passes.causal((model, tokenizer), dataset.test[:3])
    assert gap(scored(folder, limit=3), plain) < 0.002


@pytest.mark.parametrize("auto", ["CausalLM", "MultimodalLM"])
def test_an_adapter_of_a_text_part_or_of_the_whole(auto, tmp_path, dataset, scored):
    base = tiny_models.multimodal(tmp_path / "base", "qwen3_5", layer_types=["full_attention"] * 2)
    plain = plain_passes.causal(adapt(base, tmp_path / "a", auto=auto), dataset.test[:3])
    assert gap(scored(tmp_path / "a", limit=3), plain) < 0.002


def test_an_adapter_of_a_multimodal_model(tmp_path, dataset, scored):
    base = tiny_models.multimodal(tmp_path / "base", "mistral3")
    plain = plain_passes.causal(adapt(base, tmp_path / "a", auto="MultimodalLM"), dataset.test[:3])
    assert gap(scored(tmp_path / "a", limit=3), plain) < 0.002


@pytest.mark.parametrize("kind", ["lora", "prompt"])
def test_an_adapter_of_a_seq2seq_model(kind, tmp_path, dataset, scored):
    base = tiny_models.seq2seq(tmp_path / "base", tiny_models.piece_tokenizer("$A </s>"))
    tuned = adapt(base, tmp_path / "tuned", kind, "SEQ_2_SEQ_LM", "Seq2SeqLM")
    plain = plain_passes.seq2seq(tuned, dataset.test[:3])
    assert gap(scored(tmp_path / "tuned", limit=3), plain) < 0.002


def test_an_adapter_gives_a_raw_encoder_its_head(raw_encoder, tmp_path, dataset, scored):
    order, folder = ["neutral", "entailment", "contradiction"], tmp_path / "tuned"
    settings = {"auto": "SequenceClassification", "id2label": dict(enumerate(order))}
    plain = plain_passes.encoder(
        adapt(raw_encoder, folder, task="SEQ_CLS", **settings), dataset.test
    )
    with pytest.raises(UserError, match="--labels"):
        scored(folder)
    assert gap(scored(folder, labels=",".join(order)), plain) < 0.002


def test_an_adapter_whose_weights_fit_nowhere_is_refused(llama, tmp_path, scored):
    adapt(llama, tmp_path / "tuned")
    path = tmp_path / "tuned/adapter_model.safetensors"
    save_file({k.replace("layers", "blocks"): v for k, v in load_file(path).items()}, path)
    with pytest.raises(UserError, match="Cannot apply the adapter"):
        scored(tmp_path / "tuned")


@pytest.mark.parametrize("base", ["/gone/base", None])
def test_an_adapter_without_its_base_says_where_to_name_it(base, llama, tmp_path, scored):
    adapt(llama, tmp_path / "tuned")
    name_base(tmp_path / "tuned", base)
    with pytest.raises(UserError, match=r"adapter_config\.json"):
        scored(tmp_path / "tuned")


def test_fine_tuning_does_not_drop_an_adapter(llama, tmp_path):
    adapt(llama, tmp_path / "tuned")
    with pytest.raises(UserError, match="Merge it"):
        finetune(str(tmp_path / "tuned"), [], tmp_path / "again", Training())
