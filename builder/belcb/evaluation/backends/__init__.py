"""How to reach a model. `load_scorer` chooses among the backends here."""

from collections.abc import Callable
from typing import Any

from belcb.base.errors import UserError
from belcb.base.paths import DEFAULT_OUT, Workspace, short_path
from belcb.evaluation.options import Options
from belcb.evaluation.processes import Processes
from belcb.evaluation.results.record import PREDICTIONS
from belcb.evaluation.scorer import Scorer
from belcb.providers.settings import is_api_model

# A name, a loaded model with its tokenizer, or a function from premise and hypothesis to a label.
Model = str | tuple[Any, Any] | Callable[[str, str], object]


def load_scorer(
    model: Model, options: Options, workspace: Workspace | None, processes: Processes
) -> Scorer:
    """Choose the model's backend and import only that, so that only a local model loads torch."""
    if isinstance(model, str) and is_api_model(model):
        from belcb.evaluation.backends.api.scorer import ApiScorer

        # Paid replies are journalled even where the result is not wanted as a file.
        return ApiScorer(model, options, processes, workspace or Workspace(DEFAULT_OUT))
    if options.base_url or options.api_settings:
        name = model if isinstance(model, str) else "NAME"
        raise UserError(f"--base-url and --set are for API models. Write it as openai:{name}.")
    if isinstance(model, str) and model.startswith(f"{PREDICTIONS}:"):
        from belcb.evaluation.backends.predictions import PredictionsScorer

        return PredictionsScorer(model, options, processes)
    if isinstance(model, str) or (isinstance(model, tuple | list) and len(model) == 2):
        return local_scorer(model, options, processes)
    if not callable(model) or hasattr(model, "parameters"):
        raise UserError("A model is a name, a pair (model, tokenizer), or a function of two texts.")
    from belcb.evaluation.backends.predictions import FunctionScorer

    return FunctionScorer(model, options, processes)


def local_scorer(model: Any, options: Options, processes: Processes) -> Scorer:
    from belcb.evaluation.backends.local.checkpoints import Checkpoint
    from belcb.evaluation.backends.local.head import HeadScorer
    from belcb.evaluation.backends.local.likelihood import CausalScorer, Seq2SeqScorer

    if isinstance(model, str):
        checkpoint = Checkpoint.open(model, trust_remote_code=options.trust_remote_code)
        name = short_path(model)
    else:
        checkpoint = Checkpoint.borrow(*model)
        name = checkpoint.source
    scorers: dict[str, Any] = {"head": HeadScorer, "seq2seq": Seq2SeqScorer, "causal": CausalScorer}
    return scorers[checkpoint.family](name, options, processes, checkpoint)
