"""What a command would do, and what stands in its way. No prompt is sent, and no weight fetched."""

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
    """`models` are in the order of the run: those that take nothing, then the cheapest first."""

    models: list[ModelPlan]
    remaining_usd: float  # What the cap leaves.
    safe_cap_usd: (
        int | None
    )  # A cap that covers the high estimates, if this one covers only the low.
    free_disk_bytes: int | None

    @property
    def running(self) -> list[ModelPlan]:
        return [model for model in self.models if model.will_run]


def make_plan(models: Sequence[str], tasks: Sequence[Task], workspace: Workspace) -> Plan:
    stored, plans = StoredResults(workspace), []
    unfinished = Unfinished(workspace, [model for model in models if not is_api_model(model)])
    for model in models:
        with closing(ModelRuns(model, stored, unfinished, alone=True)) as runs:
            plans.append(_plan_of(model, runs, tasks_for(model, models, tasks)))
    plans.sort(key=lambda plan: (plan.needs.cost_usd, plan.needs.parameters))
    with closing(Broker(workspace, tasks[0].options.max_cost_usd, dry_run=True)) as broker:
        _hold_to_cap(plans, broker.budget)
        remaining_usd = broker.budget.remaining_usd
        safe_cap = _safe_cap(plans, broker.budget)
    free = None
    if any(plan.needs.download_bytes for plan in plans):
        from belcb.evaluation.backends.local.downloads import free_disk

        free = free_disk()
    return Plan(plans, remaining_usd, safe_cap, free)


def tasks_for(model: str, models: Sequence[str], tasks: Sequence[Task]) -> Sequence[Task]:
    """In a list that has API models, their options are no mistake for the others."""
    given = tasks[0].options
    has_api_options = given.base_url or given.api_settings
    if not has_api_options or is_api_model(model) or not any(map(is_api_model, models)):
        return tasks
    options = given.model_copy(update={"base_url": None, "api_settings": []})
    return [replace(task, options=options) for task in tasks]


def _plan_of(model: str, runs: ModelRuns, tasks: Sequence[Task]) -> ModelPlan:
    plan, questions = ModelPlan(model), dict[Question, None]()
    try:
        for task in tasks:
            if unanswered := runs.unanswered(task, dry_run=True):
                plan.datasets.append(task.name)
                questions |= dict.fromkeys(unanswered)
        plan.questions = len(questions)
        plan.needs = runs.scorer.needs(list(questions)) if questions else Needs()
    except UserError as error:
        plan.needs = Needs(_lost_access(model, error), problems=[str(error)])
    except Exception as error:  # The run shows the traceback, and goes on to the other models.
        plan.needs = Needs(problems=[f"{model} crashed: {type(error).__name__}: {error}"])
    return plan


def _lost_access(model: str, error: UserError) -> str:
    if is_api_model(model):
        return ""
    from belcb.evaluation.backends.local.errors import is_gated

    return "gated" if is_gated(error) else ""


def _hold_to_cap(plans: Sequence[ModelPlan], budget: Budget) -> None:
    paid = [plan for plan in plans if plan.needs.cap_needed_usd and not plan.needs.problems]
    enough = sum(plan.needs.cap_needed_usd for plan in paid)
    left = budget.remaining_usd
    for plan in paid:
        if plan.needs.cap_needed_usd <= left:
            left -= plan.needs.cost_usd
        else:
            plan.needs.problems.append(
                f"{plan.model} could not finish under max_cost_usd = {budget.cap:g}. "
                f"Pass --max-cost-usd {budget.cap_that_leaves(enough)}."
            )


def _safe_cap(plans: Sequence[ModelPlan], budget: Budget) -> int | None:
    low = sum(plan.needs.cost_usd for plan in plans)
    high = sum(plan.needs.high_cost_usd for plan in plans)
    return (
        budget.cap_that_leaves(COST_MARGIN * high) if low <= budget.remaining_usd < high else None
    )
