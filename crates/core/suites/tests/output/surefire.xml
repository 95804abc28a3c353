<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="acme.SumTest" time="0.189" tests="4" errors="1" skipped="1" failures="1">
  <properties>
  </properties>
  <testcase name="passes" classname="acme.SumTest" time="0.016"/>
  <testcase name="raises" classname="acme.SumTest" time="0.042">
    <error message="no" type="java.lang.IllegalStateException">java.lang.IllegalStateException: no
	at acme.SumTest.raises(SumTest.java:6)
</error>
  </testcase>
  <testcase name="asserts" classname="acme.SumTest" time="0">
    <failure message="expected:&lt;1&gt; but was:&lt;2&gt;" type="java.lang.AssertionError"><![CDATA[java.lang.AssertionError: expected:<1> but was:<2>
	at acme.SumTest.asserts(SumTest.java:5)
]]></failure>
  </testcase>
  <testcase name="skipped" classname="acme.SumTest" time="0">
    <skipped/>
  </testcase>
</testsuite>
