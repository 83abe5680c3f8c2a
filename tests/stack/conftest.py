import pytest

from perdure.stack import Stack


@pytest.fixture
def make_stack(tmp_path):
    """Stacks in homes of their own, stopped afterwards."""
    made = []

    def make(name="home", notice=lambda line: None):
        made.append(Stack(tmp_path / name, notice))
        return made[-1]

    yield make
    for stack in made:
        stack.stop()
