import pytest

from tests.support.browser import chromium


@pytest.fixture(scope="module")
def browser():
    """One for each file, since a second Playwright cannot start while another is running."""
    with chromium() as started:
        yield started
