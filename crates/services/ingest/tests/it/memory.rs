use airlock_config::Role;
use tokio::io::AsyncWriteExt as _;
use tokio::net::TcpStream;

use crate::harness::{Harness, sign};

const MIB: usize = 1 << 20;

/// The most memory that a process has ever held.
fn peak_bytes(process: u32) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<usize>().unwrap() * 1024
}

#[tokio::test]
async fn strangers_who_never_finish_their_bodies_cannot_fill_memory() {
    let mut harness = Harness::start().await;
    let ingest = harness.stack.service(Role::Ingest);
    let (address, process) = (ingest.address().unwrap(), ingest.process().id());
    let before = peak_bytes(process);

    let signature = sign("a guess", "");
    let head = format!(
        "POST / HTTP/1.1\r\nx-hub-signature-256: {signature}\r\ncontent-length: {}\r\n\r\n",
        25 * MIB
    );
    let most_of_a_body = vec![b' '; 24 * MIB];
    let mut strangers = Vec::new();
    for _ in 0..40 {
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.write_all(head.as_bytes()).await.unwrap();
        // Ingest hangs up on those that it has no room for.
        _ = stream.write_all(&most_of_a_body).await;
        strangers.push(stream);
    }

    assert_eq!(harness.post("ordinary", "{}", &[]).await, 202);
    let grown = (peak_bytes(process) - before) / MIB;
    assert!(grown < 300, "960 MiB were offered, and ingest grew by {grown} MiB");
}
