import subprocess
import sys

import pytest

FRAMEWORKS = ("langchain_core", "langgraph", "agents", "crewai", "lfx")


@pytest.mark.parametrize("adapter", ["langchain", "openai_agents", "crewai", "langflow"])
def test_the_package_needs_no_framework_and_an_adapter_says_how_to_install_its_own(adapter):
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({FRAMEWORKS}));"
        "from otel_bridge.adapters import LangGraphObserver, codex; print('core');"
        f"import otel_bridge.adapters.{adapter}"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stdout == "core\n"
    assert f"pip install '.[{adapter.replace('_', '-')}]'" in result.stderr.splitlines()[-1]
