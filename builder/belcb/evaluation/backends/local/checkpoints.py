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
from belcb.evaluation.backends.local.errors import OWN_CODE, explained, loading
from belcb.evaluation.backends.local.location import Location
from belcb.evaluation.backends.local.signature import memory_signature
from belcb.evaluation.backends.local.training import CONFIG_KEY, PAIRS_FILE, TrainingRecord

_ADAPTER, _TEKKEN = "adapter_config.json", "tekken.json"


@dataclass(frozen=True, kw_only=True)
class Checkpoint(Location):
    """A model's weights and any PEFT `adapter` for them, or a `loaded` model and its tokenizer."""

    config: Any
    trust_remote_code: bool = False
    adapter: Location | None = None
    loaded: tuple[Any, Any] | None = None

    @classmethod
    def borrow(cls, model: Any, tokenizer: Any) -> Self:
        """The tokenizer is copied, since encoding changes its settings."""
        if not hasattr(model, "config") or not callable(tokenizer):
            raise UserError("Give a transformers model and its tokenizer, in that order.")
        name = getattr(model, "name_or_path", "") or type(model).__name__
        return cls(name, config=model.config, loaded=(model, deepcopy(tokenizer)))

    @classmethod
    def open(cls, model: str, *, trust_remote_code: bool = False) -> Self:
        _check_path(model)
        found = Location.of(model)
        adapter, fields = found.read(_ADAPTER), found.read("config.json")
        if adapter and not fields:
            base = adapter.get("base_model_name_or_path")
            if not base or Location.of(base).file(_ADAPTER):
                raise UserError(f"{model} is an adapter. Name a whole base model in {_ADAPTER}.")
            if adapter.get("revision") and not Path(base).exists():
                base += f"@{adapter['revision']}"
            try:
                opened = cls.open(base, trust_remote_code=trust_remote_code)
            except UserError as error:
                raise UserError(f"{model} adapts the base in its {_ADAPTER}. {error}") from error
        else:
            own_code = _needs_own_code(fields)
            if own_code and not trust_remote_code:
                raise UserError(OWN_CODE.format(model))
            with loading(model):
                config = AutoConfig.from_pretrained(
                    found.source, revision=found.revision, trust_remote_code=own_code
                )
            opened = cls(**vars(found), config=config, trust_remote_code=trust_remote_code)
        if not adapter:
            return opened
        if adapter.get("task_type") == "SEQ_CLS" and not _is_head(opened.config.architectures):
            # The adapter holds the head's weights, but not the names of its classes.
            opened.config.architectures = ["PeftModelForSequenceClassification"]
            opened.config.num_labels = len(LABELS)
        return replace(opened, adapter=found)

    @property
    def family(self) -> str:
        """`head`, `seq2seq` or `causal`."""
        config, classes = self.config, self.config.architectures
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
        """A multimodal model's text part alone, if it has a class and no adapter needs the rest."""
        kind, remote = type(self.config), getattr(self.config, "auto_map", None) or {}
        causal = (
            kind in transformers.MODEL_FOR_CAUSAL_LM_MAPPING or "AutoModelForCausalLM" in remote
        )
        if (self.adapter or not causal) and kind in transformers.MODEL_FOR_MULTIMODAL_LM_MAPPING:
            return transformers.AutoModelForMultimodalLM
        return transformers.AutoModelForCausalLM if causal else None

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
        parts = [part for part in (self.adapter, tokenizer and Location.of(tokenizer)) if part]
        if parts or not self.commit:
            weights = memory_signature(*self.loaded) if self.loaded else self.signature()
            facts["signature"] = digest(weights, [part.signature() for part in parts])[:16]
        if tokenizer:
            facts["tokenizer"] = parts[-1].name
        if training := self.training:
            facts.update(trained_on=training.data, training=training.model_dump())
        if self.adapter:
            facts.update(revision=self.adapter.commit_of(_ADAPTER))
            facts["adapter"] = {"name": self.adapter.name, "base": self.name}
            facts["adapter"]["base_revision"] = self.commit
        elif self.loaded and getattr(model := self.loaded[0], "peft_config", None):
            active = model.active_adapters  # peft's is a property, and transformers' a method.
            names = "+".join(active() if callable(active) else active)
            facts["adapter"] = {"name": names, "base": self.name, "base_revision": None}
        folder = Path((self.adapter or self).source).resolve()
        if not self.loaded and folder.is_dir():
            step = Location(str(folder)).read("trainer_state.json").get("global_step")
            if isinstance(step, int):
                run = folder.parent if folder.name.startswith("checkpoint-") else folder
                facts.update(training_step=step, training_run=f"{run.parent.name}/{run.name}")
        return facts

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
        """The one that `other` names, or the adapter's, or the model's, with its chat template."""
        if self.loaded and not other:
            given = self.loaded[1]
            inner = given.tokenizer if isinstance(given, transformers.ProcessorMixin) else given
            if tekken := getattr(inner, "_tokenizer_path", None):  # mistral-common's tokenizer
                return _from_tekken(tekken, chat)
            return _with_template(inner, given.chat_template)
        own = self.adapter if self.adapter and self.adapter.file("tokenizer_config.json") else self
        where = Location.of(other) if other else own
        remedy = "Name a model that has the right one in --tokenizer."
        with explained(f"Cannot load the model's tokenizer from {where.source}", remedy):
            tokenizer = self._read_tokenizer(where, chat)
        if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
            raise UserError(f"{where.source} has no tokenizer files. {remedy}")
        return tokenizer

    def _read_tokenizer(self, where: Location, chat: bool | None) -> Any:
        fields, tekken = where.read("tokenizer_config.json"), where.file(_TEKKEN)
        if tekken and not fields:
            return _from_tekken(tekken, chat, _processor_template(where))
        own_code = not _in_transformers(fields.get("tokenizer_class"))
        tokenizer = AutoTokenizer.from_pretrained(
            where.source,
            revision=where.revision,
            config=self.config,
            trust_remote_code=self.trust_remote_code and own_code,
            **({"mistral_format": False, "fix_mistral_regex": True} if tekken else {}),
        )
        if tokenizer.chat_template:
            return tokenizer
        return _with_template(tokenizer, _processor_template(where))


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


def _processor_template(where: Location) -> str | None:
    files = map(where.read, ("chat_template.json", "processor_config.json"))
    return next(filter(None, (fields.get("chat_template") for fields in files)), None)


def _with_template(tokenizer: Any, template: Any) -> Any:
    """A processor's template may leave the start token to the tokenizer. A tokenizer's may not."""
    if template and not tokenizer.chat_template:
        start = tokenizer.bos_token
        adds_start = start and tokenizer.encode("?")[0] == tokenizer.bos_token_id
        if (
            adds_start
            and isinstance(template, str)
            and not ("bos_token" in template or start in template)
        ):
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
        inside = sorted(path.glob("checkpoint-*"), key=lambda p: (len(p.name), p.name))
        such = f", such as {inside[-1]}" if inside else ""
        raise UserError(f"{model} has no config.json. Name the folder that holds a model{such}.")


def _is_head(classes: list[str] | None) -> bool:
    return any(name.endswith("ForSequenceClassification") for name in classes or ())


def _in_transformers(name: str | None) -> bool:
    return str(name).removesuffix("Fast").casefold() in map(str.casefold, transformers.__all__)


def _needs_own_code(config: dict[str, Any]) -> bool:
    """Code in a repository is written for an old transformers, so it is the last resort."""
    known = config.get("model_type") in transformers.CONFIG_MAPPING
    classes = config.get("architectures") or ()
    return bool(config.get("auto_map")) and not (known and all(map(_in_transformers, classes)))
