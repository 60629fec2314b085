import pytest

from cattree.io.banks import read_bank


@pytest.fixture
def saved(tmp_path):
    def save(content, name="bank.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(saved):
    return lambda content, D=1, **options: read_bank(saved(content), D, **options)
