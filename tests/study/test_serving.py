"""A registered model behind MLflow's own scoring server."""

import base64
import shutil

import pytest

from tests.study.test_stored import STORED, unpacked


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    """Posts JSON to the server's app, in this process."""
    import mlflow.pyfunc
    from mlflow.pyfunc import scoring_server
    from starlette.testclient import TestClient

    folder = tmp_path_factory.mktemp("model")
    shutil.copy(STORED / "model/MLmodel", folder)
    (folder / "code").mkdir()
    unpacked(STORED / "model/model.safetensors.xz", folder / "data")
    client = TestClient(scoring_server.init(mlflow.pyfunc.load_model(str(folder))))
    return lambda request: client.post("/invocations", json=request)


def requests(text):
    """Every form in which the server takes one piece of text."""
    return [
        {"inputs": [text]},
        {"instances": [text]},
        {"inputs": {"image": [text]}},
        {"instances": [{"image": text}]},
        {"dataframe_records": [{"image": text}]},
        {"dataframe_split": {"columns": ["image"], "data": [[text]]}},
    ]


def test_an_image_in_base64_is_answered_in_every_form(ask):
    text = base64.b64encode((STORED / "model/phantom.png").read_bytes()).decode()
    answers = [ask(request).json()["predictions"] for request in requests(text)]
    assert answers == [answers[0]] * 6 and 0 < answers[0][0] < 1


def test_no_request_makes_the_server_open_a_file(ask):
    path = str(STORED / "model/phantom.png")
    as_keys = [{"inputs": {path: 0}}, {"instances": [{path: 0}]}, {path: 0}, {"inputs": path}]
    assert [ask(request).status_code >= 400 for request in requests(path) + as_keys] == [True] * 10
