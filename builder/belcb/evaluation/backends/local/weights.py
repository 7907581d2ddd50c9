"""Loading a checkpoint's weights and its adapter."""

from contextlib import AbstractContextManager
from typing import Any

import torch
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    AutoModelForCausalLM,
    AutoModelForMultimodalLM,
    BitsAndBytesConfig,
)

from belcb.base.errors import UserError
from belcb.evaluation.backends.local.checkpoints import Checkpoint
from belcb.evaluation.backends.local.errors import explained
from belcb.evaluation.backends.local.location import Location
from belcb.evaluation.backends.local.placement import Placement


def load_weights(checkpoint: Checkpoint, auto_class: Any, placement: Placement) -> Any:
    """The model, ready to score."""
    dtype = getattr(torch, placement.dtype)
    settings = {"dtype": dtype, "device_map": placement.spread or {"": placement.device}}
    if placement.quantized and not checkpoint.is_quantized:
        settings["quantization_config"] = BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
        )
    if not checkpoint.adapter:
        model, report = checkpoint.load(auto_class, output_loading_info=True, **settings)
        missing = sorted(report["missing_keys"])
    else:
        adapter = Adapter(checkpoint.adapter)
        if adapter.is_for_text_part(checkpoint.config, auto_class):
            auto_class = AutoModelForCausalLM
        # transformers would attach an adapter that lies beside the weights, and check neither.
        settings.update(adapter_kwargs={"subfolder": "no-adapter"}, config=checkpoint.config)
        base, report = checkpoint.load(auto_class, output_loading_info=True, **settings)
        model = adapter.apply(base)
        missing = sorted(filter(adapter.lacks, report["missing_keys"]))
    if missing:
        raise UserError(
            f"{checkpoint.source} lacks {len(missing)} weights, such as {missing[0]}, which would "
            "be random. Name a whole checkpoint, or train a head with `belcb finetune`."
        )
    return model.eval()


class Adapter:
    """A PEFT adapter's files."""

    def __init__(self, location: Location) -> None:
        from peft import load_peft_weights

        self.source, self.revision = location.source, location.revision
        with self._applying():
            self.weights = load_peft_weights(self.source, "cpu", revision=self.revision)

    def is_for_text_part(self, config: Any, auto_class: Any) -> bool:
        """Whether it was trained on a multimodal model's text part, loaded as a model by itself."""
        has_own_class = type(config) in MODEL_FOR_CAUSAL_LM_MAPPING
        is_for_whole = any("language_model" in name for name in self.weights)
        return auto_class is AutoModelForMultimodalLM and has_own_class and not is_for_whole

    def lacks(self, key: str) -> bool:
        return not any(name.endswith(key) for name in self.weights)

    def apply(self, base: Any) -> Any:
        """Attach the adapter to its base, and refuse it if any weight does not fit.

        peft would only warn of weights that fit nowhere, and give the base's scores.
        """
        from peft import PeftModel

        settings = {"revision": self.revision, "strict_adapter_check": "ignore"}
        with self._applying():
            self._add_tokens(base)
            model = PeftModel.from_pretrained(base, self.source, **settings)
            report = model.load_adapter(self.source, "default", **settings)  # Only this reports.
            unused = [name for name in report.unexpected_keys if not self._is_copy(name, model)]
            if misfits := [*report.missing_keys, *unused]:
                raise ValueError(f"{len(misfits)} weights do not fit, such as {misfits[0]}")
        return model

    def _add_tokens(self, base: Any) -> None:
        """Resize the base's embeddings to those that the adapter saved, if it saved any."""
        table = base.get_input_embeddings()
        table_name = next(name for name, module in base.named_modules() if module is table)
        for name, saved in self.weights.items():
            if name.startswith(f"base_model.model.{table_name}.") and name.endswith(".weight"):
                base.resize_token_embeddings(len(saved), mean_resizing=False)

    def _is_copy(self, name: str, model: Any) -> bool:
        """Whether the model has this weight. peft saves some embeddings twice, and loads one."""
        saved = self.weights.get(name.replace(".default", ""))
        if saved is None:
            return False
        same_shape = (weight for weight in model.parameters() if weight.shape == saved.shape)
        return any(not weight.is_meta and weight.equal(saved.to(weight)) for weight in same_shape)

    def _applying(self) -> AbstractContextManager[None]:
        remedy = "Check its base model, or save the two merged by peft's merge_and_unload."
        return explained(f"Cannot apply the adapter {self.source}", remedy)
