"""Latin look-alikes in what a writer returns."""

from support import writers


def in_latin(prompt):
    return writers.write(prompt).replace("старонак у ", "старонак y ")


def test_a_lone_latin_letter_in_a_new_hypothesis_is_mended(run, gpt):
    gpt.answer = in_latin
    assert all("старонак у " in row["hypothesis"] for row in run().dataset.test)


def test_answers_stored_unmended_keep_their_text_and_their_verdicts(run, gpt, monkeypatch):
    gpt.answer = in_latin
    with monkeypatch.context() as earlier:
        earlier.setattr("belcb.building.stage.fix_lone_letters", str)
        rows = run().dataset.test
    assert all("старонак y " in row["hypothesis"] for row in rows)
    again = run()
    assert (again.dataset.test, again.requests) == (rows, 0)
