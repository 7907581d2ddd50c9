"""For tests of publishing: the command in this process, named datasets and made-up results."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest.mock import patch

import pytest

from belcb import cli
from belcb.evaluation.prompt import prompt_version
from support.data import synthetic_dataset
from support.scored import answers_of, result_of


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def belcb(*arguments, code=0):
    """Run the command, and check its exit code. A traceback would fail the test."""
    out, err = io.StringIO(), io.StringIO()
    with (
        patch.object(sys, "argv", ["belcb", *map(str, arguments)]),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as stop,
    ):
        cli.main()
    done = Outcome(stop.value.code, out.getvalue(), err.getvalue())
    assert done.code == code, done
    return done


def refusal(*arguments):
    """The one line with which the command refuses."""
    done = belcb(*arguments, code=1)
    [line] = [line for line in done.err.splitlines() if line.startswith("Error: ")]
    assert done.err.endswith(f"{line}\n")
    return line


def named(name, groups=10, seed=0):
    dataset = synthetic_dataset(groups, seed)
    dataset.provenance.name = name
    return dataset


def made_up(dataset, model="org/model", skill=0.6, **fields):
    """A sound result under the current prompt."""
    fields = {"prompt_version": prompt_version(), **fields}
    return result_of(dataset, model, answers_of(dataset, skill), **fields)


def table(text, name=""):
    """What stands between a table's markers."""
    text = text.decode() if isinstance(text, bytes) else text
    marker = f"<!-- results:{name}:" if name else "<!-- results:"
    return text.split(f"{marker}start -->")[1].split(f"{marker}end -->")[0]
