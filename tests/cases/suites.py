"""Imports networks from the makers' suites, without what those need for training and for data.

A suite's `__init__` files import everything, so each runs only once a name is wanted from it. Any
third-party package that is not installed is replaced by a mock.
"""

import importlib
import importlib.machinery
import sys
import types
from unittest import mock


class _Deferred(importlib.machinery.SourceFileLoader):
    def exec_module(self, package):
        run = super().exec_module

        def look_up(name):
            if name.startswith("__") and name not in ("__all__", "__version__"):
                raise AttributeError(name)
            if importlib.machinery.PathFinder.find_spec(name, package.__path__):
                return importlib.import_module(f"{package.__name__}.{name}")
            del package.__getattr__
            run(package)
            return getattr(package, name)

        package.__getattr__ = look_up


class _Absent(types.ModuleType):
    __path__ = ()

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        # A class, since the suites derive from some.
        return type(name, (mock.MagicMock,), {}) if name[0].isupper() else mock.MagicMock()


class _Finder:
    def __init__(self, folder):
        self._folder = str(folder)

    def find_spec(self, name, path, target=None):
        if isinstance(sys.modules.get(name.rpartition(".")[0]), _Absent):
            return importlib.machinery.ModuleSpec(name, self)
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        if spec and spec.origin and spec.origin.startswith(self._folder):
            if spec.submodule_search_locations:
                spec.loader = _Deferred(name, spec.origin)
            return spec
        if not spec and path is None and name not in sys.stdlib_module_names and self._is_asking():
            return importlib.machinery.ModuleSpec(name, self)
        return None

    def _is_asking(self):
        """Whether a suite's own line imports it. Paddle must still see that a package is absent."""
        frame = sys._getframe(2)
        while frame.f_code.co_filename.startswith("<frozen"):
            frame = frame.f_back
        return frame.f_code.co_filename.startswith(self._folder)

    def create_module(self, spec):
        return _Absent(spec.name)

    def exec_module(self, module):
        pass


def use_suites(folder):
    sys.path.append(str(folder))
    sys.meta_path.insert(0, _Finder(folder))


def find(path):
    """What "package.module:name" names."""
    module, _, name = path.partition(":")
    return getattr(importlib.import_module(module), name)
