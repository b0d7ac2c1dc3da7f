import pytest

from oracle import compile_model

from .streams import STATE, decoder, decoder_by_hand, follow, tokens


@pytest.fixture(scope="package")
def model():
    return compile_model(decoder(), state=STATE, threads=2)


@pytest.fixture
def begun(model):
    """A session after some tokens, with its oracle."""
    session, oracle = model.session(), decoder_by_hand(batch=2)
    follow(session, oracle, [tokens(5, 2), tokens(1, 2)])
    return session, oracle
