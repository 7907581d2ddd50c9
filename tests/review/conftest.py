import pytest

from support.reviewing import Desk


@pytest.fixture
def desk(tmp_path):
    """12 test triples, with 4 in reserve and 2 that the validator disputed."""
    return Desk(tmp_path).with_edition()
