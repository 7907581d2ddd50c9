"""What a command would do, and what would stop it, without sending prompts or fetching weights."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from belcb.base.errors import UserError
from belcb.base.paths import Workspace
from belcb.evaluation.model_runs import ModelRuns
from belcb.evaluation.results.stored import StoredResults
from belcb.evaluation.scorer import Needs, Question
from belcb.evaluation.task import Task
from belcb.evaluation.unfinished import Unfinished
from belcb.providers.broker import Broker
from belcb.providers.budget import COST_MARGIN, Budget
from belcb.providers.settings import is_api_model


@dataclass
class ModelPlan:
    """`datasets` are those that still lack a result, and `questions` is how many they ask."""

    model: str
    datasets: list[str] = field(default_factory=list)
    questions: int = 0
    needs: Needs = field(default_factory=Needs)

    @property
    def will_run(self) -> bool:
        return bool(self.questions) and not self.needs.problems


@dataclass(frozen=True)
class Plan:
    """`models` are in running order: those with nothing to do, then the cheapest and smallest."""

    models: list[ModelPlan]
    remaining_usd: float  # What the cap leaves.
    # A cap that covers the high estimates, if the current one covers only the low ones.
    safe_cap_usd: int | None
    free_disk_bytes: int | None

    @property
    def running(self) -> list[ModelPlan]:
        return [model for model in self.models if model.will_run]


def make_plan(models: Sequence[str], tasks: Sequence[Task], workspace: Workspace) -> Plan:
    stored = StoredResults(workspace)
    unfinished = Unfinished(workspace, [model for model in models if not is_api_model(model)])
    plans = []
    for model in models:
        with closing(ModelRuns(model, stored, unfinished, alone=True)) as runs:
            plans.append(_plan_of(model, runs, tasks_for(model, models, tasks)))
    plans.sort(key=lambda plan: (plan.needs.cost_usd, plan.needs.parameters))
    with closing(Broker(workspace, tasks[0].options.max_cost_usd, dry_run=True)) as broker:
        _hold_to_cap(plans, broker.budget)
        remaining_usd = broker.budget.remaining_usd
        safe_cap = _safe_cap(plans, broker.budget)
    free_bytes = None
    if any(plan.needs.download_bytes for plan in plans):
        from belcb.evaluation.backends.local.downloads import free_disk

        free_bytes = free_disk()
    return Plan(plans, remaining_usd, safe_cap, free_bytes)


def tasks_for(model: str, models: Sequence[str], tasks: Sequence[Task]) -> Sequence[Task]:
    """Return the tasks for one of `models`.

    If the list has API models, the API options are meant for them, so a local model gets none.
    """
    options = tasks[0].options
    has_api_options = options.base_url or options.api_settings
    if not has_api_options or is_api_model(model) or not any(map(is_api_model, models)):
        return tasks
    local_options = options.model_copy(update={"base_url": None, "api_settings": []})
    return [replace(task, options=local_options) for task in tasks]


def _plan_of(model: str, runs: ModelRuns, tasks: Sequence[Task]) -> ModelPlan:
    plan = ModelPlan(model)
    questions: dict[Question, None] = {}  # An ordered set, since datasets can share questions.
    try:
        for task in tasks:
            if unanswered := runs.unanswered(task, dry_run=True):
                plan.datasets.append(task.name)
                questions |= dict.fromkeys(unanswered)
        plan.questions = len(questions)
        plan.needs = runs.scorer.needs(list(questions)) if questions else Needs()
    except UserError as error:
        plan.needs = Needs(access="gated" if _is_gated(model, error) else "", problems=[str(error)])
    except Exception as error:  # The run shows the traceback, and goes on to the other models.
        plan.needs = Needs(problems=[f"{model} crashed: {type(error).__name__}: {error}"])
    return plan


def _is_gated(model: str, error: UserError) -> bool:
    if is_api_model(model):
        return False
    from belcb.evaluation.backends.local.errors import is_gated

    return is_gated(error)


def _hold_to_cap(plans: Sequence[ModelPlan], budget: Budget) -> None:
    """Add a problem to each model that could not finish on what the models before it leave."""
    paid = [plan for plan in plans if plan.needs.cap_needed_usd and not plan.needs.problems]
    needed_usd = sum(plan.needs.cap_needed_usd for plan in paid)
    remaining_usd = budget.remaining_usd
    for plan in paid:
        if plan.needs.cap_needed_usd <= remaining_usd:
            remaining_usd -= plan.needs.cost_usd
        else:
            plan.needs.problems.append(
                f"{plan.model} could not finish under max_cost_usd = {budget.cap:g}. "
                f"Pass --max-cost-usd {budget.cap_that_leaves(needed_usd)}."
            )


def _safe_cap(plans: Sequence[ModelPlan], budget: Budget) -> int | None:
    low = sum(plan.needs.cost_usd for plan in plans)
    high = sum(plan.needs.high_cost_usd for plan in plans)
    if low <= budget.remaining_usd < high:
        return budget.cap_that_leaves(COST_MARGIN * high)
    return None
