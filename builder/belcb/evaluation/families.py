"""Which scorer a checkpoint needs."""

from typing import Any

from belcb.errors import UserError
from belcb.evaluation.causal import CausalScorer
from belcb.evaluation.checkpoints import Checkpoint
from belcb.evaluation.encoder import EncoderScorer
from belcb.evaluation.local import LocalScorer
from belcb.evaluation.options import Options
from belcb.evaluation.seq2seq import Seq2SeqScorer
from belcb.workspace import Workspace


def local_scorer(model: str, options: Options, workspace: Workspace) -> LocalScorer:
    checkpoint = Checkpoint.open(model, trust_remote_code=options.trust_remote_code)
    return _family(model, checkpoint.config)(model, options, workspace, checkpoint)


def _family(model: str, config: Any) -> type[LocalScorer]:
    from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, MODEL_FOR_MASKED_LM_MAPPING

    if any(name.endswith("ForSequenceClassification") for name in config.architectures or ()):
        return EncoderScorer
    if config.is_encoder_decoder:
        return Seq2SeqScorer
    remote = getattr(config, "auto_map", None) or {}
    causal = type(config) in MODEL_FOR_CAUSAL_LM_MAPPING or "AutoModelForCausalLM" in remote
    # XLM-R also loads as a causal model, but then it sees the very letter that it is scored on.
    masked = type(config) in MODEL_FOR_MASKED_LM_MAPPING and not getattr(
        config, "is_decoder", False
    )
    if causal and not masked:
        return CausalScorer
    raise UserError(
        f"{model} has no inference head and cannot continue a text, so its score would mean "
        f"nothing. Give a raw encoder a head first: belcb finetune {model}"
    )
