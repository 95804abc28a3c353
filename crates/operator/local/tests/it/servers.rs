use airlock_local::{Durability, Error, Nats, Postgres};
use sqlx::{Connection, Executor, PgConnection};
use tempfile::tempdir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    net::TcpStream,
};

#[tokio::test]
async fn postgres_wants_passwords_and_keeps_its_data_through_a_restart_and_a_kill() {
    let dir = tempdir().unwrap();
    let mut postgres = Postgres::start_with(dir.path(), Durability::Off).await.unwrap();
    let mut admin = PgConnection::connect(&postgres.admin_url("postgres")).await.unwrap();
    admin.execute("CREATE ROLE gate LOGIN PASSWORD 'p@ss/w:rd%'").await.unwrap();

    let gate = postgres.url("gate", "p@ss/w:rd%", "postgres");
    postgres.restart().await.unwrap();
    PgConnection::connect(&gate).await.unwrap();
    for role in ["gate", "postgres"] {
        let error =
            PgConnection::connect(&postgres.url(role, "guess", "postgres")).await.unwrap_err();
        assert!(error.to_string().contains("password authentication failed"), "{error}");
    }

    postgres.process().kill().await;
    postgres.restart().await.unwrap();
    PgConnection::connect(&gate).await.unwrap();

    postgres.stop().await;
    assert!(postgres.process().exit_status().unwrap().success());
}

async fn greeting(nats: &Nats) -> String {
    let stream = TcpStream::connect(nats.url().trim_start_matches("nats://")).await.unwrap();
    BufReader::new(stream).lines().next_line().await.unwrap().unwrap()
}

#[tokio::test]
async fn nats_uses_its_configuration_and_keeps_its_port() {
    let dir = tempdir().unwrap();
    let mut nats = Nats::start(dir.path(), "authorization { token: secret }").await.unwrap();
    let url = nats.url();
    nats.restart().await.unwrap();
    assert_eq!(nats.url(), url);
    assert!(greeting(&nats).await.contains(r#""auth_required":true"#));
}

#[tokio::test]
async fn a_bad_nats_configuration_is_an_error_in_the_servers_words() {
    let dir = tempdir().unwrap();
    let outcome = Nats::start(dir.path(), "nonsense: 1").await;
    assert!(
        matches!(outcome, Err(Error::Exited { log_tail, .. }) if log_tail.contains("nonsense"))
    );
}

/// The search for a free port goes by these words.
#[tokio::test]
async fn both_servers_say_so_when_their_port_is_taken() {
    let dir = tempdir().unwrap();
    let mut nats = Nats::start(dir.path(), "debug: false").await.unwrap();
    let mut postgres = Postgres::start_with(dir.path(), Durability::Off).await.unwrap();
    nats.stop().await;
    postgres.stop().await;
    let _squatters = [nats.url(), postgres.admin_url("")].map(|url| {
        let port = url.trim_end_matches('/').rsplit(':').next().unwrap().parse().unwrap();
        std::net::TcpListener::bind(("127.0.0.1", port)).unwrap()
    });
    for outcome in [nats.restart().await, postgres.restart().await] {
        let error = outcome.unwrap_err().to_string();
        assert!(error.contains("ddress already in use"), "{error}");
    }
}
