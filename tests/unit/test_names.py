import re
from collections import Counter

from support.project import REPOSITORY


def test_no_two_classes_share_a_name():
    source = "".join(path.read_text() for path in REPOSITORY.glob("gpurun/**/*.py"))
    names = Counter(re.findall(r"^ *class _?(\w+)[(:]", source, re.MULTILINE))
    assert len(names) > 100 and [name for name, count in names.items() if count > 1] == []
