<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="3" failures="4" skipped="2" tests="11" time="0.092" timestamp="2026-12-31T03:47:52.747579+00:00"><testcase classname="" name="tests.test_b" file="tests/test_b.py" time="0.000"><error message="collection failure">ImportError while importing test module '/workspace/tests/test_b.py'.
Hint: make sure your test modules/packages have valid Python names.
Traceback:
/usr/lib/python3.11/importlib/__init__.py:126: in import_module
    return _bootstrap._gcd_import(name[level:], package, level)
           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
tests/test_b.py:1: in &lt;module&gt;
    from os import nothing
E   ImportError: cannot import name 'nothing' from 'os' (/usr/lib/python3.11/os.py)</error></testcase><testcase classname="tests.test_a" name="test_passes" file="tests/test_a.py" line="3" time="0.000" /><testcase classname="tests.test_a" name="test_asserts" file="tests/test_a.py" line="4" time="0.001"><failure message="assert 1 == 2">&gt;   def test_asserts(): assert 1 == 2
                        ^^^^^^^^^^^^^
E   assert 1 == 2

tests/test_a.py:5: AssertionError</failure></testcase><testcase classname="tests.test_a" name="test_raises" file="tests/test_a.py" line="5" time="0.000"><failure message="KeyError: 'key'">&gt;   def test_raises(): {}["key"]
                       ^^^^^^^^^
E   KeyError: 'key'

tests/test_a.py:6: KeyError</failure></testcase><testcase classname="tests.test_a" name="test_imports_late" file="tests/test_a.py" line="6" time="0.000"><failure message="ImportError: cannot import name 'nothing' from 'os' (/usr/lib/python3.11/os.py)">&gt;   def test_imports_late(): from os import nothing
                             ^^^^^^^^^^^^^^^^^^^^^^
E   ImportError: cannot import name 'nothing' from 'os' (/usr/lib/python3.11/os.py)

tests/test_a.py:7: ImportError</failure></testcase><testcase classname="tests.test_a" name="test_set_up" file="tests/test_a.py" line="7" time="0.000"><error message="failed on setup with &quot;OSError: no network&quot;">@pytest.fixture
&gt;   def broken(): raise OSError("no network")
                  ^^^^^^^^^^^^^^^^^^^^^^^^^^^
E   OSError: no network

tests/test_a.py:3: OSError</error></testcase><testcase classname="tests.test_a" name="test_lacks_fixture" file="tests/test_a.py" line="8" time="0.000"><error message="failed on setup with &quot;file /workspace/tests/test_a.py, line 9&#10;  def test_lacks_fixture(absent): pass&#10;E       fixture 'absent' not found&#10;&gt;       available fixtures: broken, cache, capfd, capfdbinary, caplog, capsys, capsysbinary, capteesys, doctest_namespace, monkeypatch, pytestconfig, record_property, record_testsuite_property, record_xml_attribute, recwarn, subtests, tmp_path, tmp_path_factory, tmpdir, tmpdir_factory&#10;&gt;       use 'pytest --fixtures [testpath]' for help on them.&#10;&#10;[+1 more line; full report in element text]">file /workspace/tests/test_a.py, line 9
  def test_lacks_fixture(absent): pass
E       fixture 'absent' not found
&gt;       available fixtures: broken, cache, capfd, capfdbinary, caplog, capsys, capsysbinary, capteesys, doctest_namespace, monkeypatch, pytestconfig, record_property, record_testsuite_property, record_xml_attribute, recwarn, subtests, tmp_path, tmp_path_factory, tmpdir, tmpdir_factory
&gt;       use 'pytest --fixtures [testpath]' for help on them.

/workspace/tests/test_a.py:9</error></testcase><testcase classname="tests.test_a" name="test_skipped" file="tests/test_a.py" line="9" time="0.000"><skipped type="pytest.skip" message="unconditional skip">/workspace/tests/test_a.py:10: unconditional skip</skipped></testcase><testcase classname="tests.test_a" name="test_expected" file="tests/test_a.py" line="11" time="0.000"><skipped type="pytest.xfail" message="" /></testcase><testcase classname="tests.test_a.TestSum" name="test_each[a.b]" file="tests/test_a.py" line="14" time="0.003" /><testcase classname="tests.test_a.TestSum" name="test_each[c::d]" file="tests/test_a.py" line="14" time="0.001"><failure message="AssertionError: assert 'c::d' == 'a.b'&#10;  &#10;  - a.b&#10;  + c::d">self = &lt;test_a.TestSum object at 0x7fbdf09c1910&gt;, text = 'c::d'

    @pytest.mark.parametrize("text", ["a.b", "c::d"])
&gt;   def test_each(self, text): assert text == "a.b"
                               ^^^^^^^^^^^^^^^^^^^^
E   AssertionError: assert 'c::d' == 'a.b'
E     
E     - a.b
E     + c::d

tests/test_a.py:16: AssertionError</failure></testcase></testsuite></testsuites>
