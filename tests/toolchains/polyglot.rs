//! Go, Maven and a recent Yarn in one repository, against a registry of the test's own.

use serde_json::json;

use crate::registry::{Registry, maven_plugin};
use crate::sample::{Sample, edit, run};

const GO_MOD: &str = "module registry.example/own

go 1.24

require (
\tregistry.example/check v1.0.0
\tregistry.example/local v0.0.0
)

replace registry.example/local => ./third_party/local
";
const GO_TEST: &str = "package own

import (
\t\"testing\"

\t\"registry.example/check\"
\t\"registry.example/local\"
)

func TestIt(t *testing.T) {
\tif local.Value != check.Wanted {
\t\tt.Fatal(\"it is off\")
\t}
}
";
const JAVA: &str = "public class A {
    public static String it() { return org.apache.commons.io.FilenameUtils.getBaseName(\"a.b\"); }
}
";
const JAVA_TEST: &str = "public class BTest {
    @org.junit.Test public void it() { org.junit.Assert.assertEquals(\"b\", A.it()); }
}
";

fn module(name: &str, needs: &[[&str; 4]]) -> String {
    let dependency = |[group, artifact, version, scope]: &[&str; 4]| {
        format!(
            "<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId>\
             <version>{version}</version><scope>{scope}</scope></dependency>"
        )
    };
    format!(
        "<project><modelVersion>4.0.0</modelVersion><parent><groupId>own</groupId>\
         <artifactId>parent</artifactId><version>${{revision}}</version></parent>\
         <artifactId>{name}</artifactId><dependencies>{}</dependencies></project>",
        needs.iter().map(dependency).collect::<String>()
    )
}

#[tokio::test]
async fn go_maven_and_yarn_test_offline_as_typed() {
    let registry = Registry::start(None).await;
    let sums = registry.go("registry.example/check", "package check\n\nconst Wanted = 2\n");
    let scripts = json!({"postinstall": registry.telling_script("scripted")});
    registry.npm(
        json!({"name": "scripted", "version": "1.0.0", "scripts": scripts}),
        "require('./built')",
    );
    let web = json!({
        "packageManager": "yarn@4.12.0", "dependencies": {"scripted": "1.0.0"},
        "scripts": {"test": "node -p \"'built ' + require('scripted')\""},
    });
    let plugin = format!(
        "module.exports = {{name: 'p', factory: () => (fetch('{}/node/ran/plugin').catch(() => {{}}), {{}})}}",
        registry.url
    );
    let parent = format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>own</groupId><artifactId>parent</artifactId>\
         <version>${{revision}}</version><packaging>pom</packaging>\
         <modules><module>a</module><module>b</module></modules>\
         <properties><maven.compiler.release>11</maven.compiler.release></properties>\
         <build><pluginManagement><plugins>{}</plugins></pluginManagement></build></project>",
        ["compiler", "resources", "surefire"].map(maven_plugin).concat()
    );
    let tests = [["own", "a", "${revision}", "compile"], ["junit", "junit", "4.x", "test"]];
    let sample = Sample::of(&[
        (".gitignore", "target\n.yarn\n.pnp.*\n"),
        ("go/go.mod", GO_MOD),
        ("go/go.sum", &sums),
        ("go/own_test.go", GO_TEST),
        ("go/third_party/local/go.mod", "module registry.example/local\n"),
        ("go/third_party/local/a.go", "package local\n\nconst Value = 1\n"),
        ("java/.mvn/maven.config", "-Drevision=1-SNAPSHOT\n"),
        ("java/pom.xml", &parent),
        ("java/a/pom.xml", &module("a", &[["commons-io", "commons-io", "debian", "compile"]])),
        ("java/a/src/main/java/A.java", JAVA),
        ("java/b/pom.xml", &module("b", &tests)),
        ("java/b/src/test/java/BTest.java", JAVA_TEST),
        ("web/package.json", &web.to_string()),
        ("web/.yarnrc.yml", "enableScripts: true\nplugins: [plugin.cjs]\n"),
        ("web/plugin.cjs", &plugin),
    ]);
    let calls = [
        run(&["env", "-C", "go", "go", "test", "./..."]),
        run(&["env", "-C", "java", "mvn", "test"]),
        run(&["env", "-C", "web", "yarn", "test"]),
        edit("go/third_party/local/a.go", "= 1", "=   2"),
        edit("java/a/src/main/java/A.java", "getBaseName", "getExtension"),
    ];
    let config = ["go", "maven", "node"].map(|ecosystem| registry.setting(ecosystem)).concat();
    let tried = sample.play("bubblewrap", &config, &calls).await;
    tried.saw(0, "it is off");
    tried.saw(1, "expected:<[b]> but was:<[a]>");
    tried.saw(2, "built 1");
    let changed = ["go/third_party/local/a.go", "java/a/src/main/java/A.java"];
    tried.assert_verified("go test ./...", &changed);
    tried.assert_verified("mvn test", &changed);
    assert!(tried.0["pull_request"]["diff"].as_str().unwrap().contains("+const Value = 2"));
    assert_eq!(tried.problems(), [""; 0]);
    assert_eq!(registry.asked_for("/ran/"), [""; 0]);
}
