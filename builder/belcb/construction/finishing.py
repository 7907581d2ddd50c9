"""The end of every build: apply the reviews, choose the rows, audit them and write the folder."""

from belcb.audit import Audit, audit
from belcb.construction.assembly import Material, assemble
from belcb.construction.candidates import write_candidates
from belcb.dataset import Dataset
from belcb.providers.journal import Journal
from belcb.publishing.card import card
from belcb.publishing.folder import write_dataset
from belcb.review.summary import rulings
from belcb.workspace import Workspace


def finish(
    material: Material, spec: str, workspace: Workspace, journal: Journal
) -> tuple[Dataset, Audit]:
    dataset = assemble(material, rulings(material, journal))
    report = audit(dataset)
    write_dataset(dataset, workspace.dataset, card(dataset, report, spec))
    write_candidates(material.candidates, workspace.candidates)
    return dataset, report
