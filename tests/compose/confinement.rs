//! What each container has, and what it can reach.

use std::fs;
use std::path::Path;

use airlock_config::Role;
use serde_json::json;
use tokio::net::TcpListener;

use crate::outside::Outside;
use crate::project::{Container, Project};

pub(crate) fn check_containers(project: &Project, containers: &[Container]) {
    assert_eq!(containers.len(), 9, "the six services, the proxy, Postgres and NATS");
    for container in containers {
        let (name, host) = (container.service(), &container.0["HostConfig"]);
        let (user, _) = container.0["Config"]["User"].as_str().unwrap().split_once(':').unwrap();
        assert_ne!(user.parse::<u32>().unwrap(), 0, "{name}");
        assert_eq!(host["ReadonlyRootfs"], true, "{name}");
        assert_eq!(host["CapDrop"], json!(["ALL"]), "{name}");
        assert_eq!(container.0["State"]["Health"]["Status"], "healthy", "{name}");
        let published = host["PortBindings"].as_object().is_some_and(|ports| !ports.is_empty());
        assert_eq!(published, name == "ingest", "{name}");
        let has_socket = container.0["Mounts"].to_string().contains("docker.sock");
        assert_eq!(has_socket, name == "engine-proxy", "{name}");
    }

    for role in Role::ALL {
        let folder = project.path("secrets").join(role.name());
        for secret in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let holders = containers.iter().filter(|container| mounts(container, &secret));
            let expected = match role {
                Role::Operator if secret.ends_with("postgres.admin") => vec!["postgres"],
                Role::Operator => vec![],
                _ => vec![role.name()],
            };
            assert_eq!(holders.map(Container::service).collect::<Vec<_>>(), expected, "{secret:?}");
        }
    }
}

fn mounts(container: &Container, file: &Path) -> bool {
    let mounts = container.0["Mounts"].as_array().unwrap();
    mounts.iter().any(|mount| file.starts_with(mount["Source"].as_str().unwrap()))
}

/// Each service looks for the App's key, and `doctor` agrees with what they find.
pub(crate) async fn check_key(project: &Project) {
    let key = project.read("secrets/publisher/app.pem");
    for name in Role::SERVICES.map(Role::name).into_iter().chain(["engine-proxy"]) {
        let read = "cat /airlock/secrets/*/app.pem /proc/*/root/airlock/secrets/*/app.pem || true";
        let found = project.shell(&format!("compose exec -T {name} sh -c '{read}'")).await;
        assert_eq!(found.contains(&key), name == "publisher", "{name}");
    }
    let report = project.shell("compose run --rm airlock doctor --json || true").await;
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    for check in ["containment", "engine", "key-confinement", "key-custody"] {
        let line = report["checks"].as_array().unwrap().iter().find(|it| it["check"] == check);
        assert_eq!(line.unwrap()["result"], "pass", "{line:?}");
    }
}

/// Each service tries a listener of the test's own.
pub(crate) async fn check_routes(project: &Project, outside: &Outside) {
    let listener = TcpListener::bind((outside.ip, 0)).await.unwrap();
    let target = format!("/dev/tcp/{}/{}", outside.ip, listener.local_addr().unwrap().port());
    for role in Role::SERVICES {
        let name = role.name();
        let attempt = format!("timeout 5 bash -c \": >{target}\" && echo reached || echo cut-off");
        let outcome = project.shell(&format!("compose exec -T {name} sh -c '{attempt}'")).await;
        let may = matches!(role, Role::Publisher | Role::AgentLoop | Role::Broker);
        assert_eq!(outcome, if may { "reached" } else { "cut-off" }, "{name}");
    }
}
