"""Cases that the shipped model is known to fail."""

import pytest

from cytoloop_models.simulator import MODALITIES

_DULL_BALLS = pytest.mark.xfail(
    strict=True, reason="a limit in the model card: in DIC it needs a ball to brighten"
)
SHOWING_MITOSIS = [pytest.param(m, marks=[_DULL_BALLS] * (m == "dic")) for m in MODALITIES]
