import subprocess
import sys

import pytest


@pytest.mark.parametrize(("module", "extra"), [("otel_bridge.toolbox", "mcp"), ("otel_bridge.adapters.azure", "azure")])
def test_the_core_imports_without_an_extra_and_the_feature_says_how_to_install_it(module, extra):
    uninstall = "import sys; sys.modules.update(mcp=None, azure=None)"
    program = f"{uninstall}; import otel_bridge.adapters; print('core'); import {module}"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stdout == "core\n"
    assert f"[{extra}]" in result.stderr.splitlines()[-1]
