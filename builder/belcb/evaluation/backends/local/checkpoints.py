"""A transformers checkpoint's files: its config, tokenizer, adapter and account of its training."""

import os
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import transformers
from transformers import AutoConfig, AutoTokenizer
from transformers.utils import cached_file

from belcb.base.errors import UserError
from belcb.base.hashing import digest
from belcb.base.tables import SUFFIXES
from belcb.data.items import LABELS
from belcb.evaluation.backends.local.errors import OWN_CODE_REMEDY, explained, loading
from belcb.evaluation.backends.local.location import Location
from belcb.evaluation.backends.local.signature import memory_signature
from belcb.evaluation.backends.local.training import CONFIG_KEY, PAIRS_FILE, TrainingRecord

_ADAPTER = "adapter_config.json"
_TEKKEN = "tekken.json"


@dataclass(frozen=True, kw_only=True)
class Checkpoint(Location):
    """A model's weights and any PEFT `adapter` for them, or a `loaded` model and its tokenizer."""

    config: Any
    trust_remote_code: bool = False
    adapter: Location | None = None
    loaded: tuple[Any, Any] | None = None

    @classmethod
    def borrow(cls, model: Any, tokenizer: Any) -> Self:
        """Wrap a loaded model. The tokenizer is copied, since encoding changes its settings."""
        if not hasattr(model, "config") or not callable(tokenizer):
            raise UserError("Give a transformers model and its tokenizer, in that order.")
        name = getattr(model, "name_or_path", "") or type(model).__name__
        return cls(name, config=model.config, loaded=(model, deepcopy(tokenizer)))

    @classmethod
    def open(cls, model: str, *, trust_remote_code: bool = False) -> Self:
        _check_path(model)
        location = Location.of(model)
        adapter = location.read(_ADAPTER)
        config_fields = location.read("config.json")
        if adapter and not config_fields:
            opened = cls._open_base(model, adapter, trust_remote_code)
        else:
            own_code = _needs_own_code(config_fields)
            if own_code and not trust_remote_code:
                raise UserError(f"{model} runs code of its own. {OWN_CODE_REMEDY}")
            with loading(model):
                config = AutoConfig.from_pretrained(
                    location.source, revision=location.revision, trust_remote_code=own_code
                )
            opened = cls(**vars(location), config=config, trust_remote_code=trust_remote_code)
        if not adapter:
            return opened
        if adapter.get("task_type") == "SEQ_CLS" and not _is_head(opened.config.architectures):
            # The adapter holds the head's weights, but not the names of its classes.
            opened.config.architectures = ["PeftModelForSequenceClassification"]
            opened.config.num_labels = len(LABELS)
        return replace(opened, adapter=location)

    @classmethod
    def _open_base(cls, model: str, adapter: dict[str, Any], trust_remote_code: bool) -> Self:
        """Open the base model that an adapter's config names."""
        base = adapter.get("base_model_name_or_path")
        if not base or Location.of(base).file(_ADAPTER):
            raise UserError(f"{model} is an adapter. Name a whole base model in {_ADAPTER}.")
        if adapter.get("revision") and not Path(base).exists():
            base += f"@{adapter['revision']}"
        try:
            return cls.open(base, trust_remote_code=trust_remote_code)
        except UserError as error:
            raise UserError(f"{model} adapts the base in its {_ADAPTER}. {error}") from error

    @property
    def family(self) -> str:
        """`head`, `seq2seq` or `causal`."""
        config = self.config
        classes = config.architectures
        if self.loaded:
            classes = [type(part).__name__ for part in self.loaded[0].modules()]
        if _is_head(classes):
            return "head"
        if config.is_encoder_decoder:
            return "seq2seq"
        # XLM-R also loads as a causal model, but then it sees the very letter that it is scored on.
        masked = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
        if self.causal_class and (not masked or getattr(config, "is_decoder", False)):
            return "causal"
        raise UserError(
            f"{self.source} has no inference head and cannot continue a text, so its score would "
            f"mean nothing. Give a raw encoder a head first: belcb finetune {self.source}"
        )

    @property
    def causal_class(self) -> Any:
        """The auto class that loads it as a causal model, if any does.

        A multimodal model's text part is loaded alone, if it has a class and no adapter needs the
        rest.
        """
        config_class = type(self.config)
        remote_classes = getattr(self.config, "auto_map", None) or {}
        is_causal = (
            config_class in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
            or "AutoModelForCausalLM" in remote_classes
        )
        needs_whole = self.adapter or not is_causal
        if needs_whole and config_class in transformers.MODEL_FOR_MULTIMODAL_LM_MAPPING:
            return transformers.AutoModelForMultimodalLM
        return transformers.AutoModelForCausalLM if is_causal else None

    @property
    def runs_own_code(self) -> bool:
        return self.trust_remote_code and _needs_own_code(self.read("config.json"))

    @property
    def is_quantized(self) -> bool:
        return bool(getattr(self.config, "quantization_config", None))

    @property
    def commit(self) -> str | None:
        return None if self.loaded else self.commit_of("config.json")

    @property
    def training(self) -> TrainingRecord | None:
        stored = getattr(self.config, CONFIG_KEY, None)
        return TrainingRecord.model_validate(stored) if stored else None

    def facts(self, tokenizer: str | None) -> dict[str, Any]:
        """What a result says of it: its commit or signature, its adapter and its training."""
        facts: dict[str, Any] = {"revision": self.commit}
        tokenizer_location = Location.of(tokenizer) if tokenizer else None
        parts = [part for part in (self.adapter, tokenizer_location) if part]
        if parts or not self.commit:
            weights = memory_signature(*self.loaded) if self.loaded else self.signature()
            facts["signature"] = digest(weights, [part.signature() for part in parts])[:16]
        if tokenizer_location:
            facts["tokenizer"] = tokenizer_location.name
        if training := self.training:
            facts.update(trained_on=training.data, training=training.model_dump())
        return facts | self._adapter_facts() | self._trainer_facts()

    def _adapter_facts(self) -> dict[str, Any]:
        if self.adapter:
            revision = self.adapter.commit_of(_ADAPTER)
            adapter = {"name": self.adapter.name, "base": self.name, "base_revision": self.commit}
            return {"revision": revision, "adapter": adapter}
        if not self.loaded:
            return {}
        model, _ = self.loaded
        if not getattr(model, "peft_config", None):
            return {}
        active = model.active_adapters  # peft's is a property, and transformers' a method.
        names = "+".join(active() if callable(active) else active)
        return {"adapter": {"name": names, "base": self.name, "base_revision": None}}

    def _trainer_facts(self) -> dict[str, Any]:
        """The step and the run of a folder that transformers' Trainer saved."""
        folder = Path((self.adapter or self).source).resolve()
        if self.loaded or not folder.is_dir():
            return {}
        step = Location(str(folder)).read("trainer_state.json").get("global_step")
        if not isinstance(step, int):
            return {}
        run = folder.parent if folder.name.startswith("checkpoint-") else folder
        return {"training_step": step, "training_run": f"{run.parent.name}/{run.name}"}

    def seen_pairs(self) -> set[str]:
        """The `pair_key` of each pair that `belcb finetune` trained it on."""
        if not self.training or (self.loaded and not Path(self.source, PAIRS_FILE).exists()):
            return set()
        path = cached_file(self.source, PAIRS_FILE, revision=self.revision)
        return set(Path(path).read_text(encoding="ascii").split())

    def load(self, auto_class: Any, **settings: Any) -> Any:
        # Otherwise a repository of .bin files is downloaded twice, once as a converted copy.
        os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
        with loading(self.source):
            return auto_class.from_pretrained(
                self.source,
                revision=self.revision,
                trust_remote_code=self.runs_own_code,
                **settings,
            )

    def tokenizer(self, other: str | None = None, *, chat: bool | None = None) -> Any:
        """The tokenizer that `other` names, or the adapter's, or the model's, with its template."""
        if self.loaded and not other:
            _, borrowed = self.loaded
            is_processor = isinstance(borrowed, transformers.ProcessorMixin)
            inner = borrowed.tokenizer if is_processor else borrowed
            if tekken := getattr(inner, "_tokenizer_path", None):  # mistral-common's tokenizer
                return _from_tekken(tekken, chat)
            return _with_template(inner, borrowed.chat_template)
        location: Location = self
        if self.adapter and self.adapter.file("tokenizer_config.json"):
            location = self.adapter
        if other:
            location = Location.of(other)
        remedy = "Name a model that has the right one in --tokenizer."
        with explained(f"Cannot load the model's tokenizer from {location.source}", remedy):
            tokenizer = self._read_tokenizer(location, chat)
        if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
            raise UserError(f"{location.source} has no tokenizer files. {remedy}")
        return tokenizer

    def _read_tokenizer(self, location: Location, chat: bool | None) -> Any:
        fields = location.read("tokenizer_config.json")
        tekken = location.file(_TEKKEN)
        if tekken and not fields:
            return _from_tekken(tekken, chat, _processor_template(location))
        own_code = not _in_transformers(fields.get("tokenizer_class"))
        mistral_settings = {"mistral_format": False, "fix_mistral_regex": True} if tekken else {}
        tokenizer = AutoTokenizer.from_pretrained(
            location.source,
            revision=location.revision,
            config=self.config,
            trust_remote_code=self.trust_remote_code and own_code,
            **mistral_settings,
        )
        if tokenizer.chat_template:
            return tokenizer
        return _with_template(tokenizer, _processor_template(location))


def _from_tekken(file: Path, chat: bool | None, template: str | None = None) -> Any:
    """Mistral's own tokenizer file, as an ordinary tokenizer."""
    from transformers.integrations.mistral.tokenizer import convert_tekken_tokenizer

    tokenizer = convert_tekken_tokenizer(str(file), template)
    tokenizer.add_bos_token = True
    if not tokenizer.chat_template and chat is not False:
        raise UserError(
            f"{file} leaves the chat template to mistral-common. Run `pip install -U "
            "mistral-common`, or score plain text with --no-chat-template."
        )
    return tokenizer


def _processor_template(location: Location) -> str | None:
    for name in ("chat_template.json", "processor_config.json"):
        if template := location.read(name).get("chat_template"):
            return template
    return None


def _with_template(tokenizer: Any, template: Any) -> Any:
    """Give a processor's chat template to a tokenizer that has none.

    A processor's template may leave the start token to the tokenizer. A tokenizer's may not.
    """
    if not template or tokenizer.chat_template:
        return tokenizer
    start = tokenizer.bos_token
    tokenizer_adds_start = start and tokenizer.encode("?")[0] == tokenizer.bos_token_id
    if tokenizer_adds_start and isinstance(template, str):
        template_adds_start = "bos_token" in template or start in template
        if not template_adds_start:
            template = "{{ bos_token }}" + template
    tokenizer.chat_template = template
    return tokenizer


def _check_path(model: str) -> None:
    path = Path(model).expanduser()
    if (path / "config.json").is_file() or (path / _ADAPTER).is_file():
        return
    if "gguf" in model[-4:].lower() or any(path.glob("*.gguf")):
        raise UserError(
            f"{model} is in llama.cpp's GGUF format. Serve it with llama-server, then run "
            "`belcb eval openai:NAME --base-url http://localhost:8080/v1`."
        )
    if path.is_file() and path.suffix.lower() in SUFFIXES and path.suffix != ".json":
        raise UserError(f"{model} is a table. Write predictions:{model} to score its answers.")
    if path.exists():
        checkpoints = sorted(path.glob("checkpoint-*"), key=lambda p: (len(p.name), p.name))
        example = f", such as {checkpoints[-1]}" if checkpoints else ""
        raise UserError(f"{model} has no config.json. Name the folder that holds a model{example}.")


def _is_head(classes: list[str] | None) -> bool:
    return any(name.endswith("ForSequenceClassification") for name in classes or ())


def _in_transformers(name: str | None) -> bool:
    return str(name).removesuffix("Fast").casefold() in map(str.casefold, transformers.__all__)


def _needs_own_code(config: dict[str, Any]) -> bool:
    """Whether only the repository's own code can load the model.

    Such code is written for an old transformers, so it is the last resort.
    """
    known = config.get("model_type") in transformers.CONFIG_MAPPING
    classes = config.get("architectures") or ()
    return bool(config.get("auto_map")) and not (known and all(map(_in_transformers, classes)))
