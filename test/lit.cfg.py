import os
import shlex
import sys
import sysconfig

import lit.formats

config.name = "lowerdeck"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.excludes = ["python", "cases", "Inputs"]
config.test_source_root = os.path.dirname(__file__)
repository = os.path.dirname(config.test_source_root)
config.test_exec_root = os.path.join(repository, "build", "lit")
config.maxIndividualTestTime = 120

config.environment["PATH"] = os.pathsep.join([os.environ["PATH"], sysconfig.get_path("scripts")])
config.environment["LOWERDECK_CACHE"] = "off"
for name in ("PYTHONPATH", "LOWERDECK_MLIR"):
    if name in os.environ:
        config.environment[name] = os.environ[name]

config.substitutions += [
    (r"\bFileCheck\b", "filecheck"),
    ("%python", shlex.quote(sys.executable)),
    ("%repo", shlex.quote(repository)),
]
