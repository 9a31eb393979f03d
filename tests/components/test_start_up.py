import re
import subprocess
import sys
from pathlib import Path


def test_the_program_loads_no_resource_class_before_it_has_read_its_config():
    """Each AWS service's classes take seconds to import, so a mistake in the config should not wait for them."""
    script = "import sys, infra.stack; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[2], text=True).split()
    assert "components.node_pool" in loaded
    assert not [name for name in loaded if re.fullmatch(r"pulumi_(aws|kubernetes)\..+\._inputs", name)]
