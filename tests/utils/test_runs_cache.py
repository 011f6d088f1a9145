"""The result cache of `run_all` follows the code that a run can reach."""

import os
import runpy
import subprocess
import sys
from types import ModuleType

import pytest

from sensorimotor.runs import run_all

HEADER = """
import abc, contextlib, dataclasses, enum, functools, threading, types
import numpy as np
settings = {}
"""
# Each program defines `run`, which returns the number substituted for VALUE.
PROGRAMS = {
    "partial": "def f(x): return VALUE\nrun = functools.partial(f, 0)",
    "named_partial": (
        "def f(x): return x\nrun = functools.update_wrapper(functools.partial(f, VALUE), f)"
    ),
    "default": "def run(x=VALUE): return x",
    "keyword_default": "def run(*, x=VALUE): return x",
    "lambda": "run = lambda: VALUE",
    "nested_code": "def run(): return (lambda: VALUE if 'a' in {'a', 'b', 'c', 'd'} else 0)()",
    "closure": "def make(x): return lambda: x\nrun = make(VALUE)",
    "callable": "class C:\n def __call__(self): return VALUE\nrun = C()",
    "method": "class C:\n def f(self): return self.g()\n def g(self): return VALUE\nrun = C().f",
    "inherited": "class B(abc.ABC):\n def f(self): return VALUE\nclass C(B): pass\nrun = C().f",
    "classmethod": "class C:\n @classmethod\n def f(cls): return VALUE\ndef run(): return C.f()",
    "property": "class C:\n @property\n def x(self): return VALUE\ndef run(): return C().x",
    "class_attribute": "class C: x = VALUE\ndef run(): return C.x",
    "dataclass": (
        "@dataclasses.dataclass\nclass C: x: int = VALUE\n"
        "def run(c): return c.x\nsettings = {'c': C()}"
    ),
    "enum": "class E(enum.Enum): A = VALUE\ndef run(): return E.A.value",
    "decorator": "def wrap(f): return lambda: f()\n@wrap\ndef run(): return VALUE",
    "library_decorator": "@np.errstate(all='ignore')\ndef run(): return VALUE",
    "cache_decorator": "@functools.cache\ndef run(): return VALUE",
    "singledispatch": "@functools.singledispatch\ndef f(x): return VALUE\ndef run(): return f(0)",
    "setting": "def f(): return VALUE\ndef run(fs): return fs[0]()\nsettings = {'fs': [f]}",
    "recursive_helper": "def f(n): return f(n - 1) if n else VALUE\ndef run(): return f(2)",
    "long_call_chain": (
        "def f0(): return VALUE\n"
        "for n in range(200): exec(f'def f{n + 1}(): return f{n}()')\nrun = f200"
    ),
    "global": "X = np.array([VALUE])\ndef run(): return sum(int(X[i]) for i in [0])",
    "module_attribute": (
        "m = types.ModuleType('m')\nexec('def f(): return VALUE', vars(m))\ndef run(): return m.f()"
    ),
    "unpicklable_global": "lock = threading.Lock()\ndef run():\n with lock: return VALUE",
}


@pytest.fixture
def run_cell(tmp_path, monkeypatch):
    """Return a function that executes a program as a notebook cell, and returns its result."""
    monkeypatch.setitem(sys.modules, "notebook", notebook := ModuleType("notebook"))

    def run_cell(program, value):
        exec(HEADER + program.replace("VALUE", str(value)), vars(notebook))
        (run,) = run_all(notebook.run, [notebook.settings], keep_in=tmp_path, n_jobs=1)
        return run.error or run.result

    return run_cell


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_cache_invalidated_by_code_change(run_cell, program):
    assert [run_cell(program, value) for value in (1, 2)] == [1, 2]


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_cache_reused_after_identical_definition(run_cell, program, tmp_path):
    run_cell(program, 1)
    run_cell(program, 1)
    assert len(list(tmp_path.iterdir())) == 1


def test_cache_ignores_global_named_like_attribute(run_cell, tmp_path):
    for value in 1, 2:
        run_cell("real = VALUE\ndef run(): return np.float64(0).real", value)
    assert len(list(tmp_path.iterdir())) == 1


def test_cache_invalidated_by_edit_after_import(tmp_path):
    (script := tmp_path / "script.py").write_text("def run(): return 1")
    old_function = runpy.run_path(script)["run"]
    script.write_text("def run(): return 2")
    functions = old_function, runpy.run_path(script)["run"]
    runs = [run_all(function, [{}], keep_in=tmp_path, n_jobs=1)[0] for function in functions]
    assert [run.result for run in runs] == [1, 2]


def test_cache_rejects_unpicklable_setting(tmp_path):
    with pytest.raises(TypeError, match="generator"):
        run_all(dict, [{"values": (n for n in range(2))}], keep_in=tmp_path, n_jobs=1)


def test_cache_reused_across_processes(tmp_path):
    for name, program in PROGRAMS.items():
        (tmp_path / f"case_{name}.py").write_text(HEADER + program.replace("VALUE", "1"))
    script = f"""
from sensorimotor.runs import run_all
for name in {list(PROGRAMS)}:
    module = __import__("case_" + name)
    run_all(module.run, [module.settings], keep_in="runs", n_jobs=1)
"""
    # The second process has another set order, and loads the bytecode that the first compiled.
    for seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": seed, "PYTHONDONTWRITEBYTECODE": ""}
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    assert len(list((tmp_path / "runs").iterdir())) == len(PROGRAMS)
