import json
import shutil
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification

from belcb.errors import UserError
from belcb.evaluation import checkpoints
from belcb.evaluation.onednn import use_onednn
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


def test_e7_a_low_precision_is_recorded_and_spares_the_softmax(llama, scored, workspace):
    full, half = scored(llama), scored(llama, dtype="bfloat16")
    assert (half.run["dtype"], half.conditions) == ("bfloat16", ["bfloat16"])
    assert 0.002 < gap(half, [prediction.logprobs for prediction in full.predictions]) < 0.5
    values = torch.tensor([prediction.logprobs for prediction in half.predictions])
    assert (values.bfloat16().float() - values).abs().max() > 0.001
    assert len(list(workspace.results.iterdir())) == 2


def test_e7_ties_are_counted_and_reported(copy, scored, capsys):
    resave(copy, lambda model: model.lm_head.weight.zero_())
    assert scored(copy).run["ties"] == 12
    assert "12 of 12 answers were ties" in capsys.readouterr().err


def test_e7_nan_is_an_error(copy, scored, workspace):
    resave(copy, lambda model: model.model.norm.weight.fill_(torch.nan))
    with pytest.raises(UserError, match="NaN"):
        scored(copy)
    assert not list(workspace.results.iterdir())


def test_the_dtype_follows_the_room(llama, scored, monkeypatch):
    parameters = scored(llama, limit=1).run["parameters"]
    monkeypatch.setattr(checkpoints, "free_memory", lambda *_: 3 * parameters)
    assert scored(llama, limit=1).run["dtype"] == "bfloat16"
    with pytest.raises(UserError, match="too large"):
        scored(llama, dtype="float32")


def test_a_device_map_gives_the_same_scores(llama, dataset, scored):
    assert gap(scored(llama, device_map="auto"), plain_passes.causal(llama, dataset.test)) < 0.002


def test_a_device_map_takes_one_process(llama, scored, monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    with pytest.raises(UserError, match="one process on each machine"):
        scored(llama, device_map="auto")


def test_4_bit_loading_names_its_package(llama, scored, monkeypatch):
    monkeypatch.setattr(checkpoints, "find_spec", lambda name: None)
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


@pytest.mark.skipif(not torch.backends.mkl.is_available(), reason="oneDNN replaces MKL only")
def test_onednn_gives_a_linear_layers_output(tmp_path):
    folder = tiny_models.classifier(tmp_path)
    plain, changed = (AutoModelForSequenceClassification.from_pretrained(folder) for _ in range(2))
    use_onednn(changed)
    assert type(changed.classifier.dense) is not torch.nn.Linear
    values = torch.randn(5, 32, 7, generator=torch.Generator().manual_seed(0)).transpose(1, 2)
    with torch.inference_mode():
        for view in (values, values[0], values[0, 0], values[:, 0], values[:0]):
            expected = plain.classifier.dense(view)
            torch.testing.assert_close(changed.classifier.dense(view), expected)
