//! pgspecial, whose tests need psycopg, click, sqlparse and a running Postgres.

use toml::toml;

use crate::sample::{Bug, Sample, run};

const TEST: [&str; 7] = [
    "python3",
    "-m",
    "pytest",
    "-q",
    "tests/test_specials.py",
    "-k",
    "test_slash_dt or test_slash_di",
];

#[tokio::test]
async fn a_python_project_with_a_database_goes_from_a_bug_to_a_verified_pull_request() {
    let test = TEST.to_vec();
    // The tests make a database in the locale en_US.
    let profile = toml! {
        build = { packages = ["postgresql", "locales-all"] }
        services = [{ name = "postgres", run = ["airlock-postgres"], ready = ["pg_isready", "-h", "127.0.0.1"] }]
        verify = [{ run = test, paths = ["**/*.py"] }]
    };
    let mut sample = Sample::start("pgspecial", profile).await;
    assert!(sample.doctor_on_the_image().await.contains("no image that was built for it"));

    // A dependency whose install script would run is refused, unless it is named.
    let (image, refusal) = sample.try_build(&[]).await;
    assert!(
        image.is_none() && refusal.contains("autopep8") && refusal.contains("build.scripts"),
        "{refusal}"
    );
    let named = toml! {
        profiles = { default = { build = { scripts = ["autopep8"] } } }
    };
    sample.world.stack.reconfigure(named).await.unwrap();

    let (image, progress) = sample.build(&[]).await;
    assert_eq!(image["unlocked"][0], ".");
    assert!(progress.contains("has no lock file. Installing the newest versions"), "{progress}");

    let bug = Bug {
        path: "pgspecial/dbcommands.py",
        right: r#"list_objects(cur, pattern, verbose, ["i", "s", ""])"#,
        wrong: r#"list_objects(cur, pattern, verbose, ["v", "S", ""])"#,
    };
    let network = run(&["python3", "-c", "import psycopg, socket; print(socket.if_nameindex())"]);
    let (_, [interfaces, failure]) = sample.mend(&bug, network, &TEST).await;
    assert!(interfaces.starts_with("[(1, 'lo')]"), "{interfaces}");
    assert!(
        failure.contains("test_slash_di") && failure.contains("2 failed, 3 passed"),
        "{failure}"
    );
    sample.finish().await;
}
