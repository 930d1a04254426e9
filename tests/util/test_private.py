import copy
import json
import pickle

import jinja2
import pytest

from annoshift.util.private import private, with_names

MESSAGE = private("Skipped 1 file.", "Skipped 'Surname.png'.")


def test_whatever_makes_text_of_it_gets_no_name():
    made = [f"{MESSAGE}", str(MESSAGE), " ".join([MESSAGE]), json.loads(json.dumps(MESSAGE))]
    made.append(jinja2.Template("{{ text }}", autoescape=True).render(text=MESSAGE))
    assert set(made) == set(map(with_names, made)) == {"Skipped 1 file."}


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda text: pickle.loads(pickle.dumps(text))])
def test_the_names_survive_a_copy_and_a_prefix(copied):
    both = "b: " + copied(MESSAGE) + " Look."
    assert (both, with_names(both)) == ("b: Skipped 1 file. Look.", "b: Skipped 'Surname.png'. Look.")


def test_the_prompt_shows_names_and_so_does_every_output_if_asked():
    assert "Surname" in repr((MESSAGE,))
    assert json.dumps(private("Skipped 1 file.", "Surname", shown=True)) == '"Surname"'
