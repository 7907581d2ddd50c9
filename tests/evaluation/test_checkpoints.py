import base64
import json
import shutil
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM, LlamaForCausalLM
from transformers.utils import is_mistral_common_available

from belcb.base.errors import UserError
from belcb.evaluation.backends.local import placement
from belcb.evaluation.prompt import render
from support import plain_passes, tiny_models
from support.plain_passes import gap


@pytest.fixture
def copy(llama, tmp_path):
    return Path(shutil.copytree(llama, tmp_path / "copy"))


def resave(folder, change):
    model = AutoModelForCausalLM.from_pretrained(folder)
    with torch.no_grad():
        change(model)
    model.save_pretrained(folder)


def configure(folder, **settings):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


def test_a_bfloat16_checkpoint_is_scored_in_float32(copy, dataset, scored):
    resave(copy, lambda model: model.bfloat16())
    result = scored(copy)
    assert result.run["dtype"] == "float32"
    assert gap(result, plain_passes.causal(copy, dataset.test)) < 0.002


def test_a_low_precision_is_recorded_and_spares_the_softmax(llama, scored, workspace):
    full, half = scored(llama), scored(llama, dtype="bfloat16")
    assert (half.run["dtype"], half.spec.model.conditions) == ("bfloat16", ["bfloat16"])
    assert 0.002 < gap(half, [prediction.logprobs for prediction in full.predictions]) < 0.5
    values = torch.tensor([prediction.logprobs for prediction in half.predictions])
    assert (values.bfloat16().float() - values).abs().max() > 0.001
    assert len(list(workspace.results.iterdir())) == 2


def test_ties_are_counted_and_reported(copy, scored, caplog):
    resave(copy, lambda model: model.lm_head.weight.zero_())
    assert scored(copy).run["ties"] == 12
    assert "12 of 12 answers were ties" in caplog.text


def test_nan_is_an_error(copy, scored, workspace):
    resave(copy, lambda model: model.model.norm.weight.fill_(torch.nan))
    with pytest.raises(UserError, match="NaN"):
        scored(copy)
    assert not list(workspace.results.iterdir())


def test_the_dtype_follows_the_room(llama, scored, monkeypatch):
    parameters = scored(llama, limit=1).run["parameters"]
    monkeypatch.setattr(placement, "free_memory", lambda *_: 3 * parameters)
    assert scored(llama, limit=1).run["dtype"] == "bfloat16"
    with pytest.raises(UserError, match="too large"):
        scored(llama, dtype="float32")


@pytest.mark.parametrize(
    ("room", "options", "advice"),
    [
        (3, {"dtype": "float32"}, "It fits with --dtype auto."),
        (1.5, {"device_map": "auto"}, "It fits with --load-in-4bit."),
        (1.5, {}, "It fits with --load-in-4bit."),
        (0.1, {"load_in_4bit": True}, "score it as openai:NAME."),
    ],
)
def test_a_model_too_large_gets_advice_that_fits(
    room, options, advice, tmp_path, scored, monkeypatch
):
    llama = tiny_models.causal(tmp_path / "model", intermediate_size=2048)
    parameters = AutoModelForCausalLM.from_pretrained(llama).num_parameters()
    monkeypatch.setattr(placement, "free_memory", lambda *_: room * parameters)
    with pytest.raises(UserError, match=f"too large.*{advice}$"):
        scored(llama, **options)


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB."),
        RuntimeError("MPS backend out of memory (MPS allocated: 17.9 GB)."),
        RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 9 bytes."),
    ],
)
def test_running_out_of_memory_gets_one_line(error, llama, scored, monkeypatch):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(LlamaForCausalLM, "forward", fail)
    with pytest.raises(UserError, match=r"ran out of memory\. Free some"):
        scored(llama)


@pytest.mark.parametrize("device", ["cuda:99", "mps:99", "xpu:99"])
def test_a_device_that_is_not_there_gets_one_line(device, llama, scored):
    with pytest.raises(UserError, match=f"^Cannot use the device_map {device}: .*Leave it out"):
        scored(llama, device_map=device)


def test_a_path_that_is_not_a_model_says_what_is(copy, tmp_path, scored):
    (tmp_path / "gguf").mkdir()
    (tmp_path / "gguf/model.gguf").write_bytes(b"GGUF\x03\x00\xff")
    for path in ("gguf", "gguf/model.gguf"):
        with pytest.raises(UserError, match="Serve it with llama-server"):
            scored(tmp_path / path)
    with pytest.raises(UserError, match="Name the folder"):
        scored(copy / "model.safetensors")
    for step in (90, 100):
        (tmp_path / f"run/checkpoint-{step}").mkdir(parents=True)
    with pytest.raises(UserError, match=r"such as .*checkpoint-100"):
        scored(tmp_path / "run")


def test_a_training_checkpoint_takes_a_tokenizer_and_names_its_step(llama, tmp_path, scored):
    def checkpoint(run, step):
        skip = shutil.ignore_patterns("tokenizer*", "chat_template*")
        folder = shutil.copytree(llama, tmp_path / run / f"checkpoint-{step}", ignore=skip)
        (folder / "trainer_state.json").write_text(json.dumps({"global_step": step}))
        return folder

    folders = [checkpoint("a/out", 5), checkpoint("a/out", 10), checkpoint("b/out", 5)]
    with pytest.raises(UserError, match="--tokenizer"):
        scored(folders[0])
    results = [scored(folder, tokenizer=llama, limit=3) for folder in folders]
    steps = [(result.run["training_run"], result.run["training_step"]) for result in results]
    assert steps == [("a/out", 5), ("a/out", 10), ("b/out", 5)]
    assert results[0].predictions == scored(llama, limit=3).predictions
    assert results[0].spec.model.conditions == [f"tokenizer {Path(llama).name}"]


def test_another_models_tokenizer_is_refused(llama, tmp_path, scored):
    small = tiny_models.causal(tmp_path / "small", tokenizer=tiny_models.piece_tokenizer())
    with pytest.raises(UserError, match=r"has tokens that .* lacks"):
        scored(small, tokenizer=llama)


def test_outdated_code_gives_way_to_transformers_own(copy, llama, scored):
    (copy / "old.py").write_text("raise KeyError('type')")
    classes = {"AutoConfig": "old.LlamaConfig", "AutoModelForCausalLM": "old.LlamaForCausalLM"}
    configure(copy, auto_map=classes)
    assert scored(copy, trust_remote_code=True).predictions == scored(llama).predictions


def test_a_class_that_transformers_lacks_is_the_checkpoints_own(copy, llama, scored):
    (copy / "own.py").write_text(
        "import transformers\n"
        "class Doubled(transformers.LlamaForCausalLM):\n"
        "    def forward(self, input_ids, **_):\n"
        "        output = super().forward(input_ids)\n"
        "        output.logits = output.logits * 2\n"
        "        return output\n"
    )
    configure(copy, architectures=["Doubled"], auto_map={"AutoModelForCausalLM": "own.Doubled"})
    with pytest.raises(UserError, match="--trust-remote-code"):
        scored(copy)
    own, usual = (scored(m, trust_remote_code=True, limit=1).predictions[0] for m in (copy, llama))
    a, b, _ = usual.logprobs
    assert own.logprobs[0] - own.logprobs[1] == pytest.approx(2 * (a - b), abs=0.001)


def write_tekken(folder):
    """Mistral's own tokenizer file, with a token for each byte."""
    special = "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS]"
    special += " [/TOOL_RESULTS] [TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE]"
    special += " [SUFFIX] [SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]"
    config = {"pattern": r"\S+|\s", "num_vocab_tokens": 256, "version": "v7"}
    tekken = {
        "config": config | {"default_vocab_size": 276, "default_num_special_tokens": 20},
        "vocab": [
            {"rank": n, "token_bytes": base64.b64encode(bytes([n])).decode(), "token_str": None}
            for n in range(256)
        ],
        "special_tokens": [
            {"rank": n, "token_str": token, "is_control": True}
            for n, token in enumerate(special.split())
        ],
    }
    (folder / "tekken.json").write_text(json.dumps(tekken))


def test_mistrals_tokenizer_file_is_read_with_or_without_its_package(tmp_path, dataset, scored):
    tiny_models.causal(folder := tmp_path / "model", "mistral")
    before = scored(folder, limit=2).predictions
    write_tekken(folder)
    assert scored(folder, limit=2).predictions == before
    for path in (*folder.glob("tokenizer*"), folder / "chat_template.jinja"):
        path.unlink()
    if not is_mistral_common_available():
        with pytest.raises(UserError, match="pip install -U mistral-common"):
            scored(folder)
        template = "{{ bos_token }}[INST]{{ messages[0].content }}[/INST]"
        (folder / "chat_template.json").write_text(json.dumps({"chat_template": template}))
    model = AutoModelForCausalLM.from_pretrained(folder)
    text = [20 + byte for byte in render(dataset.test[0]).encode()]
    for chat, context, space in ((True, [1, 3, *text, 4], ()), (False, [1, *text], (20 + 32,))):
        plain = [plain_passes.continuation(model, context, (*space, 20 + n)) for n in b"ABC"]
        assert gap(scored(folder, limit=1, chat_template=chat), [plain]) < 0.002


def test_a_device_map_gives_the_same_scores(llama, dataset, scored):
    assert gap(scored(llama, device_map="auto"), plain_passes.causal(llama, dataset.test)) < 0.002


def test_a_device_map_takes_one_process(llama, scored, monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    with pytest.raises(UserError, match="one process on each machine"):
        scored(llama, device_map="auto")


def test_4_bit_loading_names_its_package(llama, scored, monkeypatch):
    monkeypatch.setattr(placement, "find_spec", lambda name: None)
    with pytest.raises(UserError, match="pip install bitsandbytes"):
        scored(llama, load_in_4bit=True)


def test_a_raw_encoder_is_refused(raw_encoder, scored):
    with pytest.raises(UserError, match=f"belcb finetune {raw_encoder}"):
        scored(raw_encoder)


def test_a_head_that_the_checkpoint_lacks_is_not_left_random(raw_encoder, tmp_path, scored):
    folder = Path(shutil.copytree(raw_encoder, tmp_path / "copy"))
    classes = {"0": "entailment", "1": "neutral", "2": "contradiction"}
    configure(folder, architectures=["XLMRobertaForSequenceClassification"], id2label=classes)
    with pytest.raises(UserError, match="would be random"):
        scored(folder)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:5000])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "Cannot load the model"),
        (lambda folder: (folder / "config.json").unlink(), "has no config.json"),
        (lambda folder: (folder / "config.json").write_text("{"), "Cannot load the model"),
        (lambda folder: (folder / "model.safetensors").unlink(), "Cannot load the model"),
        (lambda folder: cut_short(folder / "model.safetensors"), "Cannot load the model"),
        (lambda folder: cut_short(folder / "tokenizer.json"), "Cannot load the model"),
        (lambda folder: [p.unlink() for p in folder.glob("tokenizer*")], "tokenizer"),
        (lambda folder: configure(folder, model_type="future"), "Cannot load the model"),
        (
            lambda folder: configure(folder, model_type="own", auto_map={"AutoConfig": "own.Own"}),
            "--trust-remote-code",
        ),
    ],
)
def test_a_damaged_folder_gets_one_line(damage, message, copy, scored):
    damage(copy)
    with pytest.raises(UserError, match=message) as caught:
        scored(copy)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    "option", [{"base_url": "http://127.0.0.1:1"}, {"api_settings": ["a=1"]}, {"device_map": "all"}]
)
def test_an_option_that_does_not_fit_is_named(option, llama, scored):
    with pytest.raises(UserError, match=r"base.url|device_map"):
        scored(llama, **option)
