//! What lies outside the cluster. Pods reach all of it at the node's address: Postgres and NATS,
//! which listen on loopback, through a relay.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::{MetadataExt as _, chown};
use std::path::Path;

use airlock_local::{Durability, Nats, Postgres};
use airlock_simulator::github::{self, GitHub, NewRepo, Repo, User};
use airlock_simulator::model::Model;
use sqlx::{Connection as _, PgConnection};
use tokio::net::{TcpListener, TcpStream};
use url::Url;

use crate::cluster::run;
use crate::environment::Mirror;

/// The certificate of Postgres and NATS, which signs itself.
pub(crate) const CERTIFICATE: &str = "server.crt";
pub(crate) const KEY: &str = "server.key";

pub(crate) struct Servers {
    pub(crate) github: GitHub,
    pub(crate) repo: Repo,
    pub(crate) alice: User,
    pub(crate) model: Model,
    pub(crate) postgres: Postgres,
    pub(crate) mirror: Mirror,
    pub(crate) for_pods: Addresses,
}

pub(crate) struct Addresses {
    pub(crate) api: SocketAddr,
    pub(crate) git: SocketAddr,
    pub(crate) model: SocketAddr,
    pub(crate) postgres: SocketAddr,
    pub(crate) packages: SocketAddr,
}

impl Servers {
    pub(crate) async fn start(folder: &Path, node_ip: Ipv4Addr) -> Self {
        certify(folder, node_ip).await;
        let postgres = postgres_with_tls(folder).await;
        let github =
            GitHub::start(github::Options { ip: node_ip, ..Default::default() }).await.unwrap();
        let widgets = NewRepo::new("acme", "widgets").file("greeting.txt", "Helo, world\n");
        let repo = github.create_repo(widgets).unwrap();
        let alice = repo.add_user("alice", github::Role::Write);
        let model = Model::start_on(node_ip).await.unwrap();
        let mirror = Mirror::start(folder, node_ip).await;
        let for_pods = Addresses {
            api: address_in(&github.api_url()),
            git: address_in(&github.git_url()),
            model: address_in(&model.url()),
            postgres: relay(node_ip, &postgres.address("airlock")).await,
            packages: mirror.address,
        };
        Self { github, repo, alice, model, postgres, mirror, for_pods }
    }
}

/// With the access list that `airlock init` left in `folder`. Also returns its address for pods.
pub(crate) async fn start_nats(folder: &Path, node_ip: Ipv4Addr) -> (Nats, SocketAddr) {
    let access = fs::read_to_string(folder.join("nats.conf")).unwrap();
    let (certificate, key) = (folder.join(CERTIFICATE), folder.join(KEY));
    let config = format!("{access}\ntls {{ cert_file: {certificate:?}, key_file: {key:?} }}");
    let nats = Nats::start(&folder.join("nats"), &config).await.unwrap();
    let address = relay(node_ip, &nats.url()).await;
    (nats, address)
}

async fn certify(folder: &Path, ip: Ipv4Addr) {
    let request = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=servers \
         -addext subjectAltName=IP:{ip} -addext basicConstraints=critical,CA:FALSE"
    );
    let [key, certificate] = [KEY, CERTIFICATE].map(|name| folder.join(name).display().to_string());
    let args: Vec<_> = request.split(' ').chain(["-keyout", &key, "-out", &certificate]).collect();
    run("openssl", &args, "").await.unwrap();
}

async fn postgres_with_tls(folder: &Path) -> Postgres {
    let mut postgres = Postgres::start_with(folder, Durability::Off).await.unwrap();
    let data = folder.join("postgres/data");
    for name in [CERTIFICATE, KEY] {
        fs::copy(folder.join(name), data.join(name)).unwrap();
        chown(data.join(name), Some(data.metadata().unwrap().uid()), None).unwrap();
    }
    let mut admin = PgConnection::connect(&postgres.admin_url("postgres")).await.unwrap();
    sqlx::raw_sql("alter system set ssl = on").execute(&mut admin).await.unwrap();
    admin.close().await.unwrap();
    postgres.restart().await.unwrap();
    postgres
}

fn address_in(url: &str) -> SocketAddr {
    Url::parse(url).unwrap().socket_addrs(|| None).unwrap()[0]
}

async fn relay(ip: Ipv4Addr, url: &str) -> SocketAddr {
    let target = address_in(url);
    let listener = TcpListener::bind((ip, 0)).await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            tokio::spawn(async move {
                let mut server = TcpStream::connect(target).await?;
                client.set_nodelay(true).and(server.set_nodelay(true))?;
                tokio::io::copy_bidirectional(&mut client, &mut server).await
            });
        }
    });
    address
}
