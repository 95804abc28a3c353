//! Hosts of the story's own, on loopback, which remember what they were asked.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use tokio::io::{AsyncBufReadExt as _, AsyncRead, AsyncWrite, AsyncWriteExt as _, BufReader};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

/// From a request's head to the whole response. `None` keeps the client waiting.
pub(super) type Answer = fn(&str) -> Option<Vec<u8>>;

#[derive(Clone)]
pub(super) enum Kind {
    Plain,
    Secure(TlsAcceptor),
    /// Accepts every `CONNECT`, and then plays that host itself.
    Proxy(TlsAcceptor),
}

pub(super) struct Server {
    pub(super) port: u16,
    heads: Arc<Mutex<Vec<String>>>,
    _task: AbortOnDropHandle<()>,
}

/// One certificate for all of them, and the file that makes it trusted.
pub(super) fn certificate(folder: &Path) -> (TlsAcceptor, PathBuf) {
    let names = ["localhost", "*.allowed.test", "other.test"].map(String::from);
    let made = rcgen::generate_simple_self_signed(names).unwrap();
    let file = folder.join("company.pem");
    std::fs::write(&file, made.cert.pem().replace('\n', " \r\n")).unwrap();
    let config = ServerConfig::builder_with_provider(default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = config.with_single_cert(vec![made.cert.into()], made.signing_key.into());
    (Arc::new(config.unwrap()).into(), file)
}

pub(super) fn response(status: &str, headers: &str, body: impl AsRef<[u8]>) -> Option<Vec<u8>> {
    let length = body.as_ref().len();
    let head = format!(
        "HTTP/1.1 {status}\r\n{headers}content-length: {length}\r\nconnection: close\r\n\r\n"
    );
    Some([head.as_bytes(), body.as_ref()].concat())
}

impl Server {
    pub(super) async fn start(kind: Kind, answer: Answer) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (port, heads) = (listener.local_addr().unwrap().port(), Arc::default());
        let shared = Arc::clone(&heads);
        let task = tokio::spawn(async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                let (kind, heads) = (kind.clone(), Arc::clone(&shared));
                tokio::spawn(async move {
                    if let Kind::Proxy(_) = kind {
                        read_head(&mut stream, &heads).await?;
                        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.ok()?;
                    }
                    match kind {
                        Kind::Plain => serve(stream, &heads, answer).await,
                        Kind::Secure(tls) | Kind::Proxy(tls) => {
                            serve(tls.accept(stream).await.ok()?, &heads, answer).await
                        }
                    }
                });
            }
        });
        Self { port, heads, _task: AbortOnDropHandle::new(task) }
    }

    /// The heads of all requests so far, as one text.
    pub(super) fn heard(&self) -> String {
        self.heads.lock().unwrap().concat()
    }
}

async fn serve(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    heads: &Mutex<Vec<String>>,
    answer: Answer,
) -> Option<()> {
    let Some(response) = answer(&read_head(&mut stream, heads).await?) else {
        return std::future::pending().await;
    };
    stream.write_all(&response).await.ok()?;
    stream.shutdown().await.ok()
}

async fn read_head(stream: impl AsyncRead + Unpin, heads: &Mutex<Vec<String>>) -> Option<String> {
    let (mut stream, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") {
        stream.read_line(&mut head).await.ok().filter(|&length| length > 0)?;
    }
    heads.lock().unwrap().push(head.clone());
    Some(head)
}
