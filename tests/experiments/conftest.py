import pytest
from planted import METHODS, planted


@pytest.fixture(scope="session", params=METHODS)
def fit(request):
    return planted(request.param)
