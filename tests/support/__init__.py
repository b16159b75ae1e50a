"""Real servers and small models for the tests."""

import pytest

pytest.register_assert_rewrite("support.deployment", "support.worker")
