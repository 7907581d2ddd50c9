"""Random-weight models of a few kilobytes, with tokenizers trained on the spot."""

from functools import cache

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from belcb.evaluation.prompt import render
from support.data import synthetic_dataset

CHAT = (
    "{{ bos_token }}{% for m in messages %}{{ m.role }}\n{{ m.content }}{{ eos_token }}\n"
    "{% endfor %}{% if add_generation_prompt %}{{ 'assistant\\n' }}{% endif %}"
)
SPECIAL = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
SIZES = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "initializer_range": 0.2,  # Large enough that every token moves the scores.
    "bos_token_id": 0,
    "pad_token_id": 1,
    "eos_token_id": 2,
}


@cache
def texts():
    return [f"{render(row)} {row['answer']}" for row in synthetic_dataset().test]


def wrap(core, single="<s> $A", chat=None):
    core.post_processor = processors.TemplateProcessing(
        single=single, pair="<s> $A </s> $B </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, chat_template=chat, **SPECIAL
    )


def byte_tokenizer(single="<s> $A", chat=None):
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=480,
        special_tokens=list(SPECIAL.values()),
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    core.train_from_iterator(texts(), trainer)
    return wrap(core, single, chat)


def piece_tokenizer(single="<s> $A", chat=None, without=""):
    """In SentencePiece's manner. " C" is one token, while " A" and " B" share their first."""
    characters = sorted(set("".join(texts()) + "userassistant") - set(" " + without))
    pieces = [*SPECIAL.values(), "▁", "▁C", *characters]
    core = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=3))
    core.pre_tokenizer = pre_tokenizers.Metaspace()
    return wrap(core, single, chat)


def save(folder, auto_class, kind, tokenizer, **settings):
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(tokenizer), **settings)
    torch.manual_seed(0)
    auto_class.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def causal(folder, kind="llama", tokenizer=None, **settings):
    settings = {**SIZES, "num_key_value_heads": 2, **settings}
    tokenizer = tokenizer or byte_tokenizer(chat=CHAT)
    return save(folder, transformers.AutoModelForCausalLM, kind, tokenizer, **settings)


def multimodal(folder, kind, tokenizer=None, **settings):
    """A text model with a vision tower, which needs no image processor until it gets an image."""
    tokenizer = tokenizer or byte_tokenizer(chat=CHAT)
    text = {**SIZES, "num_key_value_heads": 2, "head_dim": 8, "vocab_size": len(tokenizer)}
    text |= settings
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    vision |= {"num_attention_heads": 2, "image_size": 28, "patch_size": 14}
    if kind.startswith("qwen"):
        text["rope_parameters"] = {"rope_type": "default", "mrope_section": [2, 1, 1]}
        vision = {"depth": 1, "embed_dim": 16, "hidden_size": 32, "num_heads": 2}
        vision |= {"intermediate_size": 16, "out_hidden_size": 32}
    config = transformers.AutoConfig.for_model(kind, text_config=text, vision_config=vision)
    torch.manual_seed(0)
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def t5gemma(folder, tokenizer):
    """Its config names no `decoder_start_token_id`."""
    half = {**SIZES, "num_key_value_heads": 2, "head_dim": 8, "vocab_size": len(tokenizer)}
    auto_class = transformers.AutoModelForSeq2SeqLM
    return save(folder, auto_class, "t5gemma", tokenizer, encoder=half, decoder=half)


def raw_encoder(folder):
    auto_class = transformers.AutoModelForMaskedLM
    return save(folder, auto_class, "xlm-roberta", byte_tokenizer("<s> $A </s>"), **SIZES)


def classifier(
    folder, classes=("NEUTRAL", "contradiction", "Entailment"), kind="xlm-roberta", **settings
):
    auto_class = transformers.AutoModelForSequenceClassification
    settings = {**SIZES, "id2label": dict(enumerate(classes)), **settings}
    return save(folder, auto_class, kind, byte_tokenizer("<s> $A </s>"), **settings)


def seq2seq(folder, tokenizer=None):
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4}
    tokens = {"pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 1}
    tokenizer = tokenizer or byte_tokenizer("$A </s>")
    return save(folder, transformers.AutoModelForSeq2SeqLM, "mt5", tokenizer, **sizes, **tokens)
