//! A company's way out: a proxy, behind which some hosts have certificates from a private authority.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::{Arc, Mutex};

use rustls::pki_types::pem::PemObject as _;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncBufReadExt as _, AsyncWriteExt as _, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

pub(super) struct Gateway {
    pub(super) url: String,
    reached: Arc<Mutex<BTreeSet<String>>>,
}

impl Gateway {
    /// Each host stands for a plain server of the test's, and has no address of its own. The
    /// authority's certificate is left in `folder` as `authority.pem`.
    pub(super) async fn start(folder: &Path, hosts: [(&str, String); 3]) -> Self {
        let tls = certify(folder, &hosts.each_ref().map(|(host, _)| *host));
        let servers = Arc::new(BTreeMap::from(hosts.map(|(host, url)| {
            (format!("{host}:443"), url.split('/').nth(2).unwrap().to_owned())
        })));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let gateway = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            reached: Arc::default(),
        };
        let reached = Arc::clone(&gateway.reached);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(tunnel(client, tls.clone(), servers.clone(), reached.clone()));
            }
        });
        gateway
    }

    /// The hosts whose certificate a client has accepted.
    pub(super) fn reached(&self) -> Vec<String> {
        self.reached.lock().unwrap().iter().cloned().collect()
    }
}

async fn tunnel(
    client: TcpStream,
    tls: TlsAcceptor,
    servers: Arc<BTreeMap<String, String>>,
    reached: Arc<Mutex<BTreeSet<String>>>,
) -> Option<()> {
    let (mut client, mut head) = (BufReader::new(client), String::new());
    while client.read_line(&mut head).await.ok()? > "\r\n".len() {}
    let host = head.strip_prefix("CONNECT ")?.split(' ').next()?;
    let mut server = TcpStream::connect(servers.get(host)?).await.ok()?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.ok()?;
    let mut client = tls.accept(client).await.ok()?;
    reached.lock().unwrap().insert(host.to_owned());
    copy_bidirectional(&mut client, &mut server).await.ok().map(drop)
}

fn certify(folder: &Path, hosts: &[&str]) -> TlsAcceptor {
    let issue = |more: &str| {
        let line =
            format!("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 {more}");
        let openssl = std::process::Command::new("openssl")
            .args(line.split(' '))
            .current_dir(folder)
            .output();
        assert!(openssl.as_ref().unwrap().status.success(), "{openssl:?}");
    };
    issue("-subj /CN=authority -keyout authority.key -out authority.pem");
    issue(&format!(
        "-subj /CN=hosts -keyout hosts.key -out hosts.pem -CA authority.pem -CAkey authority.key \
         -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:{}",
        hosts.join(",DNS:")
    ));
    let chain = vec![CertificateDer::from_pem_file(folder.join("hosts.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(folder.join("hosts.key")).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config =
        rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = config.unwrap().with_no_client_auth().with_single_cert(chain, key);
    TlsAcceptor::from(Arc::new(config.unwrap()))
}
