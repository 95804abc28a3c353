use crate::testing::{given, plan, verify, versions};

#[test]
fn the_jdk_fits_the_level_and_the_enforcer() {
    let release =
        |level| format!("<properties><v>{level}</v></properties><release>${{v}}</release>");
    let enforced =
        |range| format!("<requireJavaVersion><version>{range}</version></requireJavaVersion>");
    for (body, first) in [
        (String::new(), "=17"),
        (release("1.6"), "=8"),
        (release("1.8"), "=17"),
        (release("19"), "=21"),
        (release("8") + &enforced("[1.8,12)"), "=11"),
        (release("8") + &enforced("21"), "=21"),
        (format!("<profile>{}</profile><source>src</source>", release("25")), "=17"),
    ] {
        assert_eq!(
            versions(&plan(&[("pom.xml", &format!("<project>{body}</project>"))]))[0],
            first,
            "{body}"
        );
    }
    let pinned = plan(&[("pom.xml", "<project/>"), (".java-version", "temurin-11.0.2\n")]);
    assert_eq!(versions(&pinned), ["=11", "=17", "=21", "=25", ""]);
}

#[test]
fn a_fetch_gets_every_module_and_nothing_that_maven_would_load() {
    let plan = plan(&[
        ("pom.xml", "<project><modules><module>examples/a</module></modules></project>"),
        (
            "examples/a/pom.xml",
            "<project><parent><relativePath>../../p.xml</relativePath></parent></project>",
        ),
        ("examples/a/src/main/java/A.java", "secret"),
        ("p.xml", "<project/>"),
        (".mvn/jvm.config", "-javaagent:evil.jar"),
        (".mvn/maven.config", "-Drevision=1"),
        (
            ".mvn/wrapper/maven-wrapper.properties",
            "distributionUrl=https://registry.example/apache-maven-3.6.3-bin.zip\n",
        ),
    ]);
    assert_eq!(given(&plan), [".mvn/maven.config", "examples/a/pom.xml", "p.xml", "pom.xml"]);
    assert_eq!(verify(&plan), ["mvn test", "mvn package"]);
    assert_eq!(plan.problems, ["The wrapper asks for Maven 3.6.3, and 3.9 stands in."]);
}
