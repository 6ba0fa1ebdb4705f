"""Run lit on build/test/lit, or on a path under it: that loads this file."""

import os
import sys

import lit.formats

config.name = "Cogway"
config.suffixes = [".mlir"]
config.test_format = lit.formats.ShTest()
config.substitutions.append(("%{examples}", config.examples))
config.substitutions.append(("%{python}", sys.executable))
config.environment["PATH"] = os.pathsep.join([*config.tool_folders, os.environ["PATH"]])
